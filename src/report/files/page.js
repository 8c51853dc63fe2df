"use strict";
/** @type {(id: string) => HTMLElement} */
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// In the order of drawing, so that the gravest result is on top where hosts share a pixel.
const STATUSES = ["skipped", "ok", "unknown", "ignored", "rescued", "changed", "unreachable", "failed"];
const TROUBLE = ["changed", "unreachable", "failed"];
const rootStyle = getComputedStyle(document.documentElement);
const hidden = new Set();

/** @type {(tag: string, text?: string, className?: string) => HTMLElement} */
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @type {(text: string, filter: string) => boolean} */
const fits = (text, filter) => text.toLowerCase().includes(byId(filter).value.trim().toLowerCase());

/** The indexes of the hosts that the filters leave. A whole name means that host alone. @type {() => number[]} */
function chosenHosts() {
  const exact = data.hosts.indexOf(byId("host").value.trim());
  const isTroubled = (host) => data.tasks.some((task) => TROUBLE.includes(task.cells[host]));
  const named = exact >= 0 ? [exact] : [...data.hosts.keys()].filter((host) => fits(data.hosts[host], "host"));
  return byId("troubled").checked ? named.filter(isTroubled) : named;
}

/** @type {(task: {name: string, cells: string[]}, hosts: number[], width: number) => HTMLElement} */
function strip(task, hosts, width) {
  const canvas = Object.assign(element("canvas"), { width, height: 1 });
  const pen = canvas.getContext("2d");
  const step = width / hosts.length;
  for (const status of STATUSES.filter((status) => !hidden.has(status))) {
    pen.fillStyle = rootStyle.getPropertyValue(`--${status}`);
    const least = TROUBLE.includes(status) ? 3 : 1;
    const cell = Math.max(least, step > 6 ? Math.floor(step) - 1 : Math.ceil(step));
    hosts.forEach((host, at) => {
      if (task.cells[host] === status) pen.fillRect(Math.min(Math.floor(at * step), width - cell), 0, cell, 1);
    });
  }
  const hostAt = (event) => hosts[Math.min(hosts.length - 1, Math.floor((event.offsetX / canvas.clientWidth) * hosts.length))];
  canvas.onmousemove = (event) => {
    const host = hostAt(event);
    byId("pointed").textContent = `${data.hosts[host]}: ${task.name}: ${task.cells[host] ?? "not run"}`;
  };
  canvas.onclick = (event) => {
    byId("host").value = data.hosts[hostAt(event)];
    draw();
  };
  return canvas;
}

/** @type {(hosts: number[]) => void} */
function drawFleet(hosts) {
  const axis = element("span", "", "axis");
  const marks = Math.min(hosts.length, 8);
  for (let mark = 0; mark < marks; mark++) {
    axis.append(element("span", data.hosts[hosts[Math.round((mark * (hosts.length - 1)) / Math.max(1, marks - 1))]]));
  }
  if (marks === hosts.length) axis.style.justifyContent = "space-around";
  byId("fleet").replaceChildren(element("span", `${hosts.length} of ${data.hosts.length} hosts`), axis);
  const width = Math.max(axis.clientWidth, 100);
  for (const task of data.tasks.filter((task) => hosts.length > 0 && fits(task.name, "task"))) {
    const name = Object.assign(element("span", task.name), { title: `${task.play}: ${task.name}` });
    byId("fleet").append(name, strip(task, hosts, width));
  }
}

/** @type {(group: {status: string, title: string, names: string, hosts: string[], lines: string[][]}) => HTMLElement} */
function card(group) {
  const details = Object.assign(element("details"), { open: group.lines.length <= 40 });
  details.style.setProperty("--colour", `var(--${group.status})`);
  const summary = element("summary");
  const size = group.hosts.length > 1 ? ` (${group.hosts.length} hosts)` : "";
  summary.append(element("strong", group.status), ` ${group.title} `, element("span", group.names + size, "names"));
  const text = element("pre");
  group.lines.forEach(([tone, line]) => text.append(element("div", line, tone)));
  details.append(summary, text);
  return details;
}

/** @type {() => void} */
function draw() {
  const hosts = chosenHosts();
  const names = new Set(hosts.map((host) => data.hosts[host]));
  drawFleet(hosts);
  const isChosen = (group) =>
    !hidden.has(group.status) && fits(data.tasks[group.task].name, "task") && group.hosts.some((host) => names.has(host));
  byId("groups").replaceChildren();
  data.groups.filter(isChosen).forEach((group) => byId("groups").append(card(group)));
}

for (const status of STATUSES.filter((status) => data.tasks.some((task) => task.cells.includes(status)))) {
  const box = Object.assign(element("input"), { type: "checkbox", checked: true });
  box.oninput = () => (box.checked ? hidden.delete(status) : hidden.add(status));
  const label = element("label");
  label.style.setProperty("--colour", `var(--${status})`);
  label.append(box, ` ${status}`);
  byId("filters").append(label);
}
for (const field of ["title", "summary", "time"]) byId(field).textContent = data[field];
document.title = `${data.title}: ${data.summary}`;
// A link can name the filters, as in report.html#host=web1&task=firewall.
const linked = new URLSearchParams(location.hash.slice(1));
for (const filter of ["host", "task"]) byId(filter).value = linked.get(filter) ?? "";
byId("filters").oninput = draw;
byId("filters").onsubmit = (event) => event.preventDefault();
addEventListener("resize", () => drawFleet(chosenHosts()));
draw();
