// Draws the videos a page at a time. Users' text only ever becomes text nodes.
"use strict";

const PAGE = 20;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const lowered = data.sentences.map((sentence) => sentence.toLowerCase());
const [first, second] = data.systems;
let chosen = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const query = () => byId("search").value.trim().toLowerCase();

// The sides of a video: each reference file's events, then each system's.
function sidesOf(video) {
  const named = ([start, end, sentence, tiou, outcome]) =>
    ({ start, end, text: data.sentences[sentence], tiou, outcome, partners: [] });
  const truth = data.truth[video].map((row) => ({ ...named(row), file: row[5] }));
  const files = data.files.map((file, index) => ({
    name: data.files.length > 1 ? `True (${file})` : "True",
    style: "truth",
    events: truth.filter((event) => event.file === index + 1),
  }));
  const systems = data.systems.map((system, index) => {
    const events = system.events[video].map((row) => {
      const event = { ...named(row), meteor: row[6] };
      const partner = truth[row[5]];
      if (partner) {
        event.partners.push(partner);
        partner.partners.push(event);
      }
      return event;
    });
    const count = system.counts[video];
    const cut = events.length < count ? ` (the ${events.length} most confident of ${count})` : "";
    return { name: system.name + cut, style: `system${index}`, events };
  });
  const sides = [...files.filter((side) => side.events.length), ...systems];
  if (data.timed) sides.forEach((side) => side.events.sort((a, b) => a.start - b.start));
  return sides;
}

function highlighted(text) {
  const at = query() ? text.toLowerCase().indexOf(query()) : -1;
  if (at < 0) return [text];
  const end = at + query().length;
  return [text.slice(0, at), element("mark", "", text.slice(at, end)), text.slice(end)];
}

function track(side, duration) {
  const ends = [];
  const bars = side.events.map((event, index) => {
    const free = ends.findIndex((end) => end <= event.start);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = event.end;
    const start = Math.max(0, event.start);
    event.bar = element("div", `bar ${data.localised ? event.outcome : ""}`, index + 1);
    event.bar.title = event.text;
    event.bar.style.gridRow = lane + 1;
    event.bar.style.marginLeft = `${(100 * start) / duration}%`;
    event.bar.style.width = `${(100 * Math.max(0, event.end - start)) / duration}%`;
    return event.bar;
  });
  return element("div", `track ${side.style}`, ...bars);
}

function sentences(side) {
  const rows = side.events.map((event, index) => {
    const text = element("span", "sentence", ...highlighted(event.text));
    text.dir = "auto";
    event.row = element("li", "", element("b", "", index + 1), text);
    if (data.timed) {
      const span = [event.start, event.end].map((time) => clock(Math.max(0, time))).join("–");
      text.before(element("time", "", span));
    }
    if (data.localised) {
      const tag = element("span", `tag ${event.outcome}`, event.tiou.toFixed(2));
      tag.title = `${event.outcome}: tIoU ${event.tiou}`;
      if (event.meteor != null) tag.title += `, METEOR ${event.meteor}`;
      event.row.append(tag);
    }
    return event.row;
  });
  const list = rows.length ? element("ol", "", ...rows) : element("p", "note", "No events.");
  return element("div", side.style, element("h4", "", side.name), list);
}

// Light up an event and those matched to it, and bring their sentences into view.
function light(event, on, source) {
  for (const each of [event, ...event.partners]) {
    for (const node of [each.bar, each.row]) node?.classList.toggle("lit", on);
    const list = each.row.parentElement;
    if (on && list !== source.parentElement) list.scrollTop = each.row.offsetTop - 60;
  }
}

// Returns a function that plays from a given second. The file is not touched until then.
function player(link, timeline, duration) {
  const video = element("video", "");
  const playhead = element("div", "playhead");
  video.controls = true;
  video.ontimeupdate = () => {
    playhead.style.left = `${Math.min(100, (100 * video.currentTime) / duration)}%`;
  };
  video.onerror = () =>
    video.replaceWith(element("p", "warning", "The file has moved, or this browser cannot play it."));
  return (second) => {
    if (!video.src) {
      video.src = link;
      timeline.after(video);
      timeline.append(playhead);
    }
    for (const other of document.querySelectorAll("video")) other.pause();
    video.currentTime = Math.max(0, second);
    video.play().catch(() => {}); // onerror has the message
  };
}

function card(video) {
  const sides = sidesOf(video);
  const events = sides.flatMap((side) => side.events);
  const duration = Math.max(data.durations[video] ?? 0, ...events.map((event) => event.end)) || 1;
  const header = element("header", "", element("h3", "", ...highlighted(data.ids[video])));
  for (const label of Object.keys(first.scores)) {
    const values = data.systems.map((system, index) =>
      element("b", `system${index}`, system.scores[label]?.[video]?.toFixed(1) ?? "–"));
    header.append(element("span", "note", label, ...values));
  }
  const ticks = [0, 1, 2, 3, 4].map((tick) => element("span", "", clock((duration * tick) / 4)));
  const timeline = element("div", "timeline", ...sides.map((side) => track(side, duration)));
  timeline.append(element("div", "axis", ...ticks));
  timeline.hidden = !data.timed;
  const columns = element("div", "columns", ...sides.map(sentences));

  const play = data.links[video] && player(data.links[video], timeline, duration);
  if (play) {
    header.append(element("button", "button", "Play"));
    header.lastChild.onclick = () => play(0);
  }
  for (const event of events) {
    for (const node of [event.bar, event.row]) {
      node.onmouseenter = () => light(event, true, node);
      node.onmouseleave = () => light(event, false, node);
      if (play) node.onclick = () => play(event.start);
    }
  }
  return element("article", "", header, timeline, columns);
}

// What the videos can be sorted by: a label, and a value for each video.
function orders() {
  const scores = Object.entries(first.scores);
  const gains = scores
    .filter(([label]) => second?.scores[label])
    .map(([label, values]) => [
      `${label}: second less first`,
      values.map((value, video) => {
        const other = second.scores[label][video];
        return value === null || other === null ? null : other - value;
      }),
    ]);
  const others = [["Id", data.ids], ["Predictions", first.counts], ["Duration", data.durations]];
  return new Map([...scores, ...gains, ...others]);
}
const ORDERS = orders();

function showMore() {
  const shown = byId("list").childElementCount;
  byId("list").append(...chosen.slice(shown, shown + PAGE).map(card));
  byId("more").hidden = shown + PAGE >= chosen.length;
}

function refresh() {
  const [words, outcome] = [query(), byId("having").value];
  const matching = lowered.map((sentence) => sentence.includes(words));
  const any = (video, test) =>
    data.truth[video].some(test) || data.systems.some((system) => system.events[video].some(test));
  chosen = [...data.ids.keys()].filter(
    (video) =>
      (data.ids[video].toLowerCase().includes(words) || any(video, (row) => matching[row[2]])) &&
      (!outcome || any(video, (row) => row[4] === outcome)),
  );
  const values = ORDERS.get(byId("sort").value);
  const direction = Number(byId("direction").value);
  chosen.sort((a, b) => {
    const [x, y] = [values[a], values[b]];
    return (x === null) - (y === null) || direction * ((x > y) - (x < y));
  });
  const count = (videos) => videos.length.toLocaleString("en");
  byId("matching").textContent = `${count(chosen)} of ${count(data.ids)}`;
  byId("list").replaceChildren();
  showMore();
}

function useFolder() {
  const bare = (name) => name.normalize().replace(/^v_(?=.{11}$)/, "");
  const playable = [...byId("folder").files].filter((file) => file.type.startsWith("video/"));
  const files = new Map(playable.map((file) => [bare(file.name.replace(/\.\w+$/, "")), file]));
  let found = 0;
  data.ids.forEach((id, video) => {
    const file = files.get(bare(id)) ?? files.get(bare(id.replace(/\.\w+$/, "")));
    if (file) data.links[video] = URL.createObjectURL(file);
    if (file) found += 1;
  });
  refresh();
  byId("matching").append(`; ${found} in that folder`);
}

byId("sort").append(...[...ORDERS.keys()].map((label) => new Option(`by ${label}`, label)));
for (const id of ["search", "sort", "direction", "having"]) byId(id).oninput = refresh;
byId("more").onclick = showMore;
byId("folder").onchange = useFolder;
for (const link of document.querySelectorAll("#repeated a")) {
  link.onclick = () => {
    byId("search").value = link.textContent;
    refresh();
  };
}
refresh();
