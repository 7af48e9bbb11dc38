// A video's card: its scores, timeline and sentences. Users' text only ever becomes text nodes.

const data = JSON.parse(byId("data").textContent);
const [first, second] = data.systems;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const clock = (seconds) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
const query = () => byId("search").value.trim().toLowerCase();

// The second system's score less the first's, or null if either has none.
function gain(label, video) {
  const [ours, theirs] = [first, second].map((system) => system?.scores[label]?.[video] ?? null);
  return ours === null || theirs === null ? null : theirs - ours;
}

// The sides of a video: each reference file's events, then each system's. An event has a verdict
// from its own system or, if it is true, from each.
function sidesOf(video) {
  const named = ([start, end, sentence], verdicts) =>
    ({ start, end, text: data.sentences[sentence], verdicts, partners: [] });
  const judges = data.systems.filter((system) => system.findsEvents);
  const truth = data.truth[video].map((row, index) =>
    named(row, judges.map((system) => [system.name, ...system.truth[video][index]])));
  const files = data.files.map((file, index) => ({
    name: data.files.length > 1 ? `True (${file})` : "True",
    style: "truth",
    events: truth.filter((_, place) => data.truth[video][place][3] === index + 1),
  }));
  const systems = data.systems.map((system, index) => {
    const events = system.events[video].map((row) => {
      const event = named(row, system.findsEvents ? [[system.name, ...row.slice(3, 6)]] : []);
      const partner = truth[row[6]];
      if (partner) {
        event.partners.push(partner);
        partner.partners.push(event);
      }
      return event;
    });
    const count = system.counts[video];
    const cut = events.length < count ? ` (the ${events.length} most confident of ${count})` : "";
    const none = system.unseen.includes(video) ? "This video had no features." : "No events.";
    return { name: system.name + cut, style: `system${index}`, events, none };
  });
  const sides = [...files.filter((side) => side.events.length), ...systems];
  if (data.timed) sides.forEach((side) => side.events.sort((a, b) => a.start - b.start));
  return sides;
}

// The outcome on which all the verdicts that count agree, if there is one.
function outcomeOf(event) {
  const outcomes = new Set(event.verdicts.map(([, , outcome]) => outcome));
  if (outcomes.size > 1) outcomes.delete("uncounted");
  return outcomes.size === 1 ? [...outcomes][0] : "";
}

function highlighted(text) {
  const at = query() ? text.toLowerCase().indexOf(query()) : -1;
  if (at < 0) return [text];
  const end = at + query().length;
  return [text.slice(0, at), element("mark", "", text.slice(at, end)), text.slice(end)];
}

function track(side, duration) {
  const percent = (time) => 100 * Math.min(1, Math.max(0, time / duration));
  const ends = [];
  const bars = side.events.map((event, index) => {
    const free = ends.findIndex((end) => end <= event.start);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = event.end;
    event.bar = element("div", `bar ${outcomeOf(event)}`, index + 1);
    event.bar.title = event.text;
    event.bar.style.gridRow = lane + 1;
    event.bar.style.marginLeft = `min(${percent(event.start)}%, 100% - 3px)`;
    event.bar.style.width = `${Math.max(0, percent(event.end) - percent(event.start))}%`;
    return event.bar;
  });
  return element("div", `track ${side.style}`, ...bars);
}

function tag([system, tiou, outcome, meteor]) {
  const node = element("span", `tag ${outcome}`, tiou.toFixed(2));
  node.title = `${system}: ${outcome}, tIoU ${tiou}${meteor == null ? "" : `, METEOR ${meteor}`}`;
  return node;
}

// The words that fall in an event, if those of a line share its time equally.
function saidIn(event, video) {
  const touching = (data.speech?.[video] ?? []).filter(([start, end]) =>
    !data.timed || (start <= event.end && end >= event.start));
  return touching.map(([start, end, text]) => {
    const words = text.split(" ");
    return words.filter((_, place) => {
      const time = start + ((end - start) * (place + 0.5)) / words.length;
      return !data.timed || (event.start <= time && time <= event.end);
    }).join(" ");
  }).join(" ").trim();
}

function sentences(side, video) {
  const rows = side.events.map((event, index) => {
    const text = element("span", "sentence", ...highlighted(event.text));
    text.dir = "auto";
    event.button = element("button", "", element("b", "", index + 1), text);
    event.button.append(...event.verdicts.map(tag));
    if (data.timed) {
      const span = [event.start, event.end].map((time) => clock(Math.max(0, time))).join("–");
      text.before(element("time", "", span));
    }
    event.row = element("li", outcomeOf(event), event.button);
    const said = saidIn(event, video);
    if (said) {
      const quote = event.row.appendChild(element("q", "said", said));
      Object.assign(quote, { dir: "auto", title: said });
    }
    return event.row;
  });
  const list = rows.length ? element("ol", "", ...rows) : element("p", "note", side.none);
  return element("div", side.style, element("h4", "", side.name), list);
}

// Light up an event and those matched to it, and bring their sentences into view.
function light(event, on, source) {
  for (const each of [event, ...event.partners]) {
    for (const node of [each.bar, each.row]) node.classList.toggle("lit", on);
    const list = each.row.parentElement;
    if (on && !list.contains(source)) list.scrollTop = each.row.offsetTop - 60;
  }
}

function scoresOf(video) {
  return Object.keys(first.scores).map((label) => {
    const values = data.systems.map((system, index) =>
      element("b", `system${index}`, system.scores[label]?.[video]?.toFixed(1) ?? "–"));
    const difference = gain(label, video);
    if (difference !== null) {
      const signed = `${difference < 0 ? "−" : "+"}${Math.abs(difference).toFixed(1)}`;
      values.push(element("b", "gain", `(${signed})`));
      values.at(-1).title = "Second less first";
    }
    return element("span", "note", label, ...values);
  });
}

function card(video) {
  const sides = sidesOf(video);
  const events = sides.flatMap((side) => side.events);
  // A prediction far past the end must not squeeze the other events.
  const known = data.durations[video];
  const ends = known ? data.truth[video].map((row) => row[1]) : events.map((event) => event.end);
  const duration = Math.max(known ?? 0, ...ends) || 1;
  const [id, link] = [data.ids[video], data.links[video]];
  const header = element("header", "", element("h3", "", ...highlighted(id)), ...scoresOf(video));
  const ticks = [0, 1, 2, 3, 4].map((tick) => element("span", "", clock((duration * tick) / 4)));
  const timeline = element("div", "timeline", ...sides.map((side) => track(side, duration)));
  timeline.append(element("div", "axis", ...ticks));
  timeline.hidden = !data.timed;
  timeline.ariaHidden = true; // the lists say the same
  const columns = element("div", "columns", ...sides.map((side) => sentences(side, video)));

  function playOnClick(node, second, label) {
    if (link) node.onclick = () => player.play({ link, timeline, duration }, node, second, label);
  }
  if (link) playOnClick(header.appendChild(element("button", "button", "Play")), 0, id);
  for (const event of events) {
    for (const node of [event.bar, event.button]) {
      node.onmouseenter = node.onfocus = () => light(event, true, node);
      node.onmouseleave = node.onblur = () => light(event, false, node);
      playOnClick(node, event.start, event.text || id);
    }
  }
  return element("article", link ? "playable" : "", header, timeline, columns);
}
