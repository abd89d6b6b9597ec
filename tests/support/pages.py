"""A report page, as its reader and its browser see it."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

from skdppca import write_report


class Page(HTMLParser):
    def __init__(self, fitted, folder, **options):
        super().__init__()
        self.tags, self.links, self.parts = set(), [], []
        write_report(fitted, folder / "report.html", **options)
        self.source = (folder / "report.html").read_text("utf-8")
        self.feed(self.source)
        self.text = " ".join("".join(self.parts).split())
        images = [link.partition("base64,")[2] for link in self.links if "svg" in link[:20]]
        self.pictures = [
            "".join(ElementTree.fromstring(base64.b64decode(x)).itertext()) for x in images
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.parts.append(" " * (tag != "b"))
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.parts.append(data)

    def between(self, start, end):
        return self.text.partition(start)[2].partition(end)[0]

    @property
    def findings(self):
        return self.between("What was found", "Warnings")
