// The controls of an interactive report. Every number comes from the data that the page holds.
"use strict";

const Z = 1.959964; // a 95% interval reaches this many standard deviations
const ELLIPSE = 2.447747 / Z; // and a 95% ellipse this many times as far
const MOST_ARROWS = 30;
const ROWS_AT_ONCE = 50;
const FIRST_WIDE_LETTER = 0x2e80;
const BLUE = "#0072b2";
const LABEL = { size: 11, width: 6.2, height: 15 }; // in pixels: the font, and one letter's box

const range = (n) => [...Array(n).keys()];
const sum = (values) => values.reduce((a, b) => a + b, 0);
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function number(value, places = null) {
  const text = places === null ? String(Number(value.toPrecision(4))) : value.toFixed(places);
  return Number(text) === 0 ? text.replace("-", "") : text;
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children); // Strings become text nodes, never markup.
  return node;
}

// Plotly reads some HTML in its labels.
const asTyped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const inLines = (text) => (text.match(/.{1,40}/gsu) ?? []).slice(0, 8).map(asTyped).join("<br>");

// Downloads

function csvCell(cell) {
  if (typeof cell === "number") return String(cell);
  const text = String(cell);
  // A spreadsheet would run a name that starts like a formula.
  const isSafe = /^[-+]?[\d.,]+(e[-+]?\d+)?%?$/.test(text) || !/^\s*[=+\-@]|^[\t\r]/.test(text);
  return `"${(isSafe ? text : `'${text}`).replaceAll('"', '""')}"`;
}

function downloadTable(name, rows) {
  const text = rows.map((row) => row.map(csvCell).join(",")).join("\r\n");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// Charts

function drawChart(chart, traces, layout) {
  const caption = { text: document.body.dataset.guarantee, font: { size: 11 }, x: 1, xref: "paper" };
  const axis = (own) => ({ fixedrange: true, zerolinecolor: "#bbb", gridcolor: "#eee", ...own });
  const common = {
    title: { ...caption, xanchor: "right" },
    font: { family: "system-ui, sans-serif" },
    margin: { l: 52, r: 12, t: 30, b: 44 },
    width: chart.clientWidth,
    height: 320,
    dragmode: false, // so that a finger scrolls the page
    hovermode: "closest",
    showlegend: false,
  };
  const whole = { ...common, ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis) };
  const hovered = traces.map((trace) => ({ hoverinfo: trace.hovertext ? "text" : "skip", ...trace }));
  Plotly.react(chart, hovered, whole, { displayModeBar: false, typesetMath: false });
}

function scree(form, data) {
  const places = range(data.values.length);
  const bars = data.errors.map((error) => 2 * error);
  const kept = (yes, no) => places.map((at) => (at < data.kept ? yes : no));
  return {
    rows: () => [
      ["Component", "Variance", "Two standard deviations of its noise", "Share", "Kept"],
      ...places.map((at) => [`PC${at + 1}`, data.values[at], bars[at], data.shares[at], at < data.kept]),
    ],
    draw(chart) {
      const trace = {
        x: places.map((at) => at + 1),
        y: data.values,
        mode: "lines+markers",
        line: { color: BLUE, width: 1 },
        marker: { color: kept(BLUE, "white"), size: kept(9, 6), line: { color: BLUE, width: 1 }, opacity: 1 },
        error_y: { array: bars, color: BLUE, thickness: 1, width: 0 },
        hovertext: places.map(
          (at) =>
            `PC${at + 1}: ${number(data.values[at])} ± ${number(bars[at])}<br>` +
            `${percent(data.shares[at])} of the variance, ${at < data.kept ? "kept" : "not kept"}`,
        ),
      };
      const dashed = { type: "line", xref: "paper", x0: 0, x1: 1, y0: data.rest, y1: data.rest };
      const ticks = places.length > 50 ? { type: "log", dtick: 1 } : { dtick: places.length > 12 ? 5 : 1 };
      drawChart(chart, [trace], {
        xaxis: { title: { text: "Component" }, ...ticks },
        yaxis: { title: { text: "Variance" }, rangemode: "tozero" },
        shapes: data.rest === null ? [] : [{ ...dashed, line: { color: BLUE, width: 1, dash: "dash" } }],
      });
    },
  };
}

function scores(form, data) {
  const boxes = [...form.querySelectorAll("[name=group]")];
  const [xEdges, yEdges] = data.edges;
  const middles = (edges) => edges.slice(1).map((edge, at) => (edge + edges[at]) / 2);
  const chosen = () => (boxes.length ? range(boxes.length).filter((at) => boxes[at].checked) : [0]);
  const pooled = (counts, groups) =>
    range(yEdges.length - 1).map((y) =>
      range(xEdges.length - 1).map((x) => sum(groups.map((group) => counts[group][x][y]))),
    );
  const isFlat = data.axes.length === 1;

  const withMeans = (groups) => groups.map((at) => data.groups[at]).filter((group) => group?.mean && !isFlat);

  const dot = ({ name, colour, symbol, mean, errors }) => ({
    x: [mean[0]],
    y: [mean[1]],
    mode: "markers",
    marker: { color: colour, symbol, size: 10, line: { color: "white", width: 1.5 } },
    error_x: { array: [2 * errors[0]], color: colour, width: 0 },
    error_y: { array: [2 * errors[1]], color: colour, width: 0 },
    hovertext: [
      `Mean of ${inLines(name)}`,
      ...data.axes.map((axis, at) => `${asTyped(axis)}: ${number(mean[at])} ± ${number(2 * errors[at])}`),
    ].join("<br>"),
  });

  return {
    rows() {
      const cell = (x, y) => [xEdges[x], xEdges[x + 1], ...(isFlat ? [] : [yEdges[y], yEdges[y + 1]])];
      const ends = data.axes.flatMap((axis) => [`${axis} from`, `${axis} to`]);
      const lines = chosen().flatMap((group) =>
        data.counts[group].flatMap((column, x) =>
          column.map((count, y) => [data.groups[group]?.name ?? "all", ...cell(x, y), count, data.error]),
        ),
      );
      return [["Group", ...ends, "Noisy count", "Standard deviation of its noise"], ...lines];
    },
    draw(chart) {
      const groups = chosen();
      const margin = Z * data.error * Math.sqrt(groups.length);
      const hovertext = pooled(data.counts, groups).map((row) =>
        row.map((count) => {
          const ends = [Math.max(count - margin, 0), count + margin].map((end) => number(end, 0));
          return `Noisy count ${number(count, 0)} (${ends.join(" to ")})`;
        }),
      );
      const z = pooled(data.drawn, groups);
      const shades = { colorscale: [[0, "#fff"], [1, "#7d8894"]], zmin: 0, zmax: Math.max(1, ...z.flat()) };
      const cells = isFlat
        ? { type: "bar", x: middles(xEdges), y: z[0], hovertext: hovertext[0], marker: { color: BLUE } }
        : { type: "heatmap", x: xEdges, y: yEdges, z, hovertext, ...shades, colorbar: { thickness: 10 } };
      const [x, y] = [...data.axes, "Noisy count"].map((name) => ({ title: { text: asTyped(name) } }));
      const [means, height] = [withMeans(groups), Math.min(chart.clientWidth, 560)];
      const frame = data.edges.map((edges) => [edges[0], edges.at(-1)]);
      const [tips, labels] = [means.map((group) => group.mean), means.map((group) => group.label)];
      drawChart(chart, [cells, ...means.map(dot)], {
        height,
        annotations: labelsFor(tips, labels, frame, [chart.clientWidth - 125, height - 74]),
        xaxis: x,
        yaxis: y,
        bargap: 0,
      });
    },
  };
}

// The loadings under the chosen settings. Each cell is [value, low, high], or [value] alone.
function loadingsView(data, { count, rotation, normalize, measure }) {
  const turn = data.rotations[`${rotation} ${Number(normalize)} ${count}`];
  const places = range(count);
  const shares = turn ? turn.shares : data.shares;

  function cell(row, at) {
    if (!turn) return [data.loadings, data.low, data.high].filter(Boolean).map((each) => each[row][at]);
    const weights = turn[measure].map((line) => line[at]);
    const value = sum(weights.map((weight, from) => weight * data.loadings[row][from]));
    if (!data.margins) return [value];
    const margin = Math.hypot(...weights.map((weight, from) => weight * data.margins[count][row][from]));
    return [value, value - margin, value + margin];
  }

  const asMeasured = (value, row) =>
    measure === "correlations" ? Math.max(-1, Math.min(1, value * data.factors[row])) : value;
  const cells = data.names.map((_, row) => places.map((at) => cell(row, at).map((x) => asMeasured(x, row))));
  const largest = Math.max(...cells.map((row) => Math.max(...row.map(([value]) => Math.abs(value)))));
  const titles = places.map((at) => `${turn ? "RC" : "PC"}${at + 1}`);
  const show = (value) => number(value, largest > 0.1 && largest < 10 ? 2 : null);
  return {
    cells,
    titles,
    show,
    interval: ([, low, high]) => (low === undefined ? "" : `${show(low)} to ${show(high)}`),
    axisTitle: (at) => titles[at] + (shares ? ` (${percent(shares[at])})` : ""),
    hasCircle: measure === "correlations" && ["none", "varimax"].includes(rotation),
  };
}

// Plotly does not keep labels apart. Each takes the first free place near its tip, or is left out.
function labelsFor(tips, labels, frame, sides) {
  const inPixels = (tip) =>
    frame.map(([low, high], axis) => ((tip[axis] - (low + high) / 2) / (high - low)) * sides[axis] * (axis ? -1 : 1));
  const taken = tips.map((tip) => [...inPixels(tip), 2, 2]);
  return tips.flatMap(([x, y], at) => {
    const letters = sum([...labels[at]].map((letter) => (letter.codePointAt(0) < FIRST_WIDE_LETTER ? 1 : 2)));
    const [width, height] = [LABEL.width * letters + 4, LABEL.height];
    const [left, top] = inPixels([x, y]);
    const places = [4, 16, 30, 46, 70, 100].flatMap((distance) =>
      [0, 0.5, -0.5, 1, -1, 1.6, -1.6, 2.3, -2.3, 3.1].map((turn) => {
        const [across, down] = [Math.cos, Math.sin].map((f) => f(Math.atan2(top, left) + turn));
        const within = (value, size, side) => Math.max((size - side) / 2, Math.min((side - size) / 2, value));
        const centre = (tip, way, size) => tip + way * distance + (Math.max(-1, Math.min(1, 2 * way)) * size) / 2;
        return [within(centre(left, across, width), width, sides[0]), within(centre(top, down, height), height, sides[1])];
      }),
    );
    const isFree = ([a, b]) =>
      taken.every(([c, d, wide, tall]) => Math.abs(a - c) > (width + wide) / 2 || Math.abs(b - d) > (height + tall) / 2);
    const place = places.find(isFree);
    if (!place) return [];
    taken.push([...place, width, height]);
    const leader = { ax: place[0] - left, ay: place[1] - top, arrowhead: 0, arrowwidth: 0.5, arrowcolor: BLUE };
    return [{ x, y, text: asTyped(labels[at]), font: { size: LABEL.size, color: "black" }, bgcolor: "#ffffffb0", borderpad: 0, ...leader }];
  });
}

function drawArrows(chart, data, view, rows, axes) {
  const tip = (row) => axes.map((at) => view.cells[row][at][0]);
  const length = (row) => Math.hypot(...tip(row));
  const longest = [...rows].sort((a, b) => length(b) - length(a)).slice(0, MOST_ARROWS);
  const reach = 1.2 * (view.hasCircle ? 1 : Math.max(...range(data.names.length).map(length)) || 1);
  const along = (axis, lines) => lines.flatMap((row) => [0, tip(row)[axis], null]);
  const shafts = {
    x: along(0, longest),
    y: along(1, longest),
    mode: "lines+markers",
    line: { color: "#333", width: 1 },
    marker: { symbol: "arrow", angleref: "previous", size: longest.flatMap(() => [0, 8, 0]), opacity: 1, line: { width: 0 } },
  };
  const describe = (row, at) => {
    const cell = view.cells[row][at];
    return `${view.titles[at]}: ${view.show(cell[0])}${cell[1] === undefined ? "" : ` (${view.interval(cell)})`}`;
  };
  const dots = {
    x: rows.map((row) => tip(row)[0]),
    y: rows.map((row) => tip(row)[1]),
    mode: "markers",
    marker: { color: BLUE, size: 4, opacity: 0.6 },
    hovertext: rows.map((row) => [inLines(data.names[row]), ...axes.map((at) => describe(row, at))].join("<br>")),
  };
  const shapes = (data.low ? longest : []).map((row) => {
    const [[x0, x1], [y0, y1]] = axes.map((at) => {
      const [, low, high] = view.cells[row][at];
      return [-1, 1].map((sign) => (low + high) / 2 + (sign * ELLIPSE * (high - low)) / 2);
    });
    return { type: "circle", x0, x1, y0, y1, fillcolor: "rgba(90,90,90,0.12)", line: { width: 0 }, layer: "below" };
  });
  if (view.hasCircle) shapes.push({ type: "circle", x0: -1, x1: 1, y0: -1, y1: 1, line: { color: "#999", width: 1 } });
  const width = Math.min(chart.clientWidth, 640);
  const [xaxis, yaxis] = axes.map((at) => ({ title: { text: view.axisTitle(at) }, range: [-reach, reach] }));
  const annotations = labelsFor(longest.map(tip), longest.map((row) => data.labels[row]), [xaxis.range, yaxis.range], [width - 64, width - 64]);
  drawChart(chart, [shafts, dots], { width, height: width + 10, xaxis, yaxis, shapes, annotations });
}

function loadings(form, data) {
  const fields = form.elements;
  const table = form.querySelector("table");
  let [order, limit, view, rows] = [{ by: null, sign: 1 }, ROWS_AT_ONCE];

  // An axis keeps its component if it can, and the two never share one.
  function chosenAxes(changed) {
    const count = view.titles.length;
    const axes = [fields.x, fields.y].map((field, at) =>
      field.value === "" || field.value >= count ? Math.min(at, count - 1) : Number(field.value),
    );
    if (axes[0] === axes[1] && count > 1) axes[changed === fields.y ? 0 : 1] = axes[0] ? 0 : 1;
    [fields.x, fields.y].forEach((field, at) => {
      field.replaceChildren(...view.titles.map((title, place) => new Option(title, place)));
      field.value = axes[at];
    });
    return axes;
  }

  function matchingRows() {
    const wanted = fields.search.value.trim().toLowerCase();
    const found = range(data.names.length).filter((row) => data.names[row].toLowerCase().includes(wanted));
    if (order.by === null || order.by >= view.titles.length) return found;
    const byName = (a, b) => data.names[a].localeCompare(data.names[b], undefined, { numeric: true });
    const byValue = (a, b) => view.cells[a][order.by][0] - view.cells[b][order.by][0];
    return found.sort((a, b) => order.sign * (order.by < 0 ? byName : byValue)(a, b));
  }

  function heading(title, by) {
    const button = element("button", { type: "button" }, title);
    button.onclick = () => {
      order = { by, sign: order.by === by ? -order.sign : by < 0 ? 1 : -1 };
      drawTable();
      table.tHead.querySelectorAll("button")[by + 1].focus();
    };
    const cell = element("th", { scope: "col" }, button);
    if (order.by === by) cell.setAttribute("aria-sort", order.sign > 0 ? "ascending" : "descending");
    return cell;
  }

  function drawTable() {
    rows = matchingRows();
    const figure = (cell) =>
      element("td", {}, element(cell[1] * cell[2] > 0 ? "b" : "span", {}, view.show(cell[0])), " ", element("small", {}, view.interval(cell)));
    const line = (row) => element("tr", {}, element("th", { scope: "row" }, data.names[row]), ...view.cells[row].map(figure));
    table.tHead.replaceChildren(element("tr", {}, heading("Column", -1), ...view.titles.map(heading)));
    table.tBodies[0].replaceChildren(...rows.slice(0, limit).map(line));
    fields.more.hidden = rows.length <= limit;
    fields.status.value = `${Math.min(limit, rows.length)} of ${rows.length} columns are shown.`;
  }

  fields.more.onclick = () => {
    limit *= 4;
    drawTable();
    if (fields.more.hidden) table.parentElement.focus({ preventScroll: true });
  };
  return {
    name() {
      const rotation = fields.rotation.value;
      const how = rotation === "none" ? "not rotated" : rotation + (fields.normalize.checked ? ", Kaiser normalized" : "");
      return `${fields.measure.selectedOptions[0].text}, ${fields.count.value} components, ${how}`;
    },
    rows() {
      const ends = data.low ? ["", " low", " high"] : [""];
      const line = (row) => [data.names[row], ...view.cells[row].flat().map((value) => Number(value.toPrecision(5)))];
      const header = [`Column (${this.name()})`, ...view.titles.flatMap((title) => ends.map((end) => title + end))];
      return [header, ...rows.map(line)];
    },
    draw(chart, changed) {
      const [count, rotation] = [Number(fields.count.value), fields.rotation.value];
      fields.normalize.disabled = rotation === "none";
      view = loadingsView(data, { count, rotation, normalize: fields.normalize.checked, measure: fields.measure.value });
      const axes = chosenAxes(changed);
      drawTable();
      chart.hidden = fields.figure.hidden = count < 2;
      if (count > 1) drawArrows(chart, data, view, rows, axes);
    },
  };
}

for (const form of document.querySelectorAll("form.widget")) {
  const data = JSON.parse(form.querySelector("script").textContent);
  const widget = { scree, scores, loadings }[data.kind](form, data);
  const chart = form.querySelector(".chart");
  let width = form.clientWidth;
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = (event) => widget.draw(chart, event.target);
  form.elements.csv.onclick = () => downloadTable(widget.name?.() ?? data.kind, widget.rows());
  form.elements.figure.onclick = () =>
    Plotly.downloadImage(chart, { format: "svg", filename: widget.name?.() ?? data.kind, width: chart.layout.width, height: chart.layout.height });
  addEventListener("resize", () => {
    if (width !== (width = form.clientWidth)) widget.draw(chart);
  });
  widget.draw(chart);
}
for (const button of document.querySelectorAll("button.table")) {
  button.onclick = () => {
    const { name, header, columns } = JSON.parse(button.previousElementSibling.textContent);
    downloadTable(name, [header, ...columns[0].map((_, row) => columns.map((column) => column[row]))]);
  };
}

// A browser scrolls the focus into view, but not out from under a table's sticky first column.
document.addEventListener("focusin", ({ target }) => {
  const [box, cell] = [target.closest(".scrolls"), target.closest("th")];
  if (!box || !cell?.previousElementSibling) return;
  const [own, sticky] = [cell, cell.parentElement.firstElementChild].map((each) => each.getBoundingClientRect());
  box.scrollLeft += Math.min(own.left - sticky.right, Math.max(own.right - box.getBoundingClientRect().right, 0));
});
