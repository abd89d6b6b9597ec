"""Private algorithms: functions of rows and a budget that see statistics only through noise."""
