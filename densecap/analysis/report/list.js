// Chooses and sorts the videos, and draws them a page at a time.

const PAGE = 20;
const CONTROLS = ["search", "sort", "direction", "having"];
const lowered = data.sentences.map((sentence) => sentence.toLowerCase());
const videos = [...data.ids.keys()];
let chosen = [];

// What the videos can be sorted by: a label, and a value for each video.
function orders() {
  // No predictions at all is worse than any score, also where a protocol leaves the video out.
  const scores = (system, suffix) =>
    Object.entries(system.scores).map(([label, values]) => [
      label + suffix,
      values.map((value, video) => (data.truth[video].length && !system.counts[video] ? -1 : value)),
    ]);
  const gains = Object.keys(first.scores)
    .filter((label) => second?.scores[label])
    .map((label) => [`${label}: second less first`, videos.map((video) => gain(label, video))]);
  const others = [["Id", data.ids], ["Predictions", first.counts], ["Duration", data.durations]];
  const theirs = second ? scores(second, " of the second") : [];
  return new Map([...scores(first, ""), ...theirs, ...gains, ...others]);
}

// What they can be kept by: a value, its label, and exactly the videos that it keeps.
function filters() {
  const found = new Map();
  const add = (value, label, kept) => found.set(value, { label, kept: new Set(kept) });
  add("", "all videos", videos);
  const playable = videos.filter((video) => data.links[video]);
  if (playable.length) add("playable", "with a video file to play", playable);
  const unseen = data.systems.flatMap((system) => system.unseen);
  if (unseen.length) add("unseen", "without features", unseen);
  const judges = data.systems.filter((system) => system.findsEvents);
  const faults = { missed: "missed events", duplicate: "duplicates", spurious: "spurious events" };
  for (const [fault, words] of judges.length ? Object.entries(faults) : []) {
    const kept = judges.map((system) => system.faults[fault]);
    add(fault, `with ${words}${judges.length > 1 ? " in either" : ""}`, kept.flat());
    for (const [index, system] of judges.length > 1 ? judges.entries() : []) {
      add(`${fault} ${index}`, `with ${words} in ${system.name}`, kept[index]);
    }
  }
  for (const link of document.querySelectorAll("#repeated a")) {
    const { system, rank } = link.dataset;
    const { name, repeated } = data.systems[system];
    const label = `captioned “${link.textContent}”${second ? ` by ${name}` : ""}`;
    add(`caption ${system} ${rank}`, label, repeated[rank]);
  }
  return found;
}

const ORDERS = orders();
let FILTERS;

function offerFilters() {
  FILTERS = filters();
  const options = [...FILTERS].map(([value, { label }]) => new Option(label, value));
  byId("having").replaceChildren(...options);
}

// The page keeps its own state in the history, so that Back restores controls and list together.
function remember() {
  const values = Object.fromEntries(CONTROLS.map((id) => [id, byId(id).value]));
  history.replaceState({ values, shown: byId("list").childElementCount }, "");
}

function showMore(count) {
  const shown = byId("list").childElementCount;
  byId("list").append(...chosen.slice(shown, shown + count).map(card));
  byId("more").hidden = shown + count >= chosen.length;
}

function refresh(count = PAGE) {
  const words = query();
  const matching = lowered.map((sentence) => sentence.includes(words));
  const sides = [data.truth, ...data.systems.map((system) => system.events)];
  const says = (video) => sides.some((side) => side[video].some((row) => matching[row[2]]));
  const { kept } = FILTERS.get(byId("having").value);
  chosen = videos.filter(
    (video) => kept.has(video) && (data.ids[video].toLowerCase().includes(words) || says(video)),
  );
  const values = ORDERS.get(byId("sort").value);
  const direction = Number(byId("direction").value);
  chosen.sort((a, b) => {
    const [x, y] = [values[a], values[b]];
    return (x === null) - (y === null) || direction * ((x > y) - (x < y));
  });
  const number = (some) => some.length.toLocaleString("en");
  byId("matching").textContent = `${number(chosen)} of ${number(videos)}`;
  byId("list").replaceChildren();
  showMore(count);
}

// Set some of the controls, and show the new list from its top.
function choose(values = {}) {
  for (const [id, value] of Object.entries(values)) byId(id).value = value;
  const scrolled = byId("videos").getBoundingClientRect().top < 0;
  player.stop();
  refresh();
  if (scrolled) byId("videos").scrollIntoView();
  remember();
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
  const having = byId("having").value;
  offerFilters();
  choose({ having: having || (found && found < videos.length ? "playable" : "") });
  byId("matching").append(`; ${found} in that folder`);
}

byId("sort").append(...[...ORDERS.keys()].map((label) => new Option(`by ${label}`, label)));
offerFilters();
for (const id of CONTROLS) byId(id).oninput = () => choose();
byId("more").onclick = () => {
  const next = byId("list").childElementCount;
  showMore(PAGE);
  byId("list").children[next].querySelector("button")?.focus({ preventScroll: true });
  remember();
};
byId("folder").onchange = useFolder;
for (const link of document.querySelectorAll("#repeated a")) {
  const { system, rank } = link.dataset;
  link.onclick = () => choose({ search: "", having: `caption ${system} ${rank}` });
}
addEventListener("hashchange", remember);
for (const [id, value] of Object.entries(history.state?.values ?? {})) {
  byId(id).value = value;
  if (byId(id).selectedIndex < 0) byId(id).selectedIndex = 0; // the page or its folder has changed
}
refresh(Math.max(PAGE, history.state?.shown ?? 0));
