const video = document.querySelector("video");
const timeline = document.querySelector("#timeline");
const missing = document.querySelector("#missing");
const bars = timeline.querySelectorAll("button");
const events = [...document.querySelectorAll("li button")].map((row, index) => ({
  row,
  bar: bars[index],
  start: Number(row.dataset.start),
  end: Number(row.dataset.end),
}));

const captions = video.addTextTrack("captions", "Events");
captions.mode = "showing";
for (const { row, bar, start, end } of events) {
  // A cue's text is markup, so it is given the sentence in its escaped form.
  captions.addCue(new VTTCue(start, end, row.querySelector("span").innerHTML));
  row.onclick = bar.onclick = (click) => {
    click.stopPropagation();
    video.currentTime = start;
    video.play().catch(() => {}); // `update` says why a video cannot be played
  };
}

timeline.onclick = (click) => {
  const { left, width } = timeline.getBoundingClientRect();
  const duration = timeline.style.getPropertyValue("--duration");
  video.currentTime = (duration * (click.clientX - left)) / width;
};

missing.querySelector("input").onchange = ({ target }) => {
  if (target.files.length) video.src = URL.createObjectURL(target.files[0]);
};

function update() {
  missing.hidden = !video.error;
  if (Number.isFinite(video.duration)) timeline.style.setProperty("--duration", video.duration);
  timeline.style.setProperty("--now", video.currentTime);
  const now = video.currentTime + 0.001; // a seek may land a hair before its target
  for (const { row, bar, start, end } of events) {
    const active = start <= now && now < end;
    if (active && !row.classList.contains("active")) row.scrollIntoView({ block: "nearest" });
    row.classList.toggle("active", active);
    bar.classList.toggle("active", active);
  }
}
for (const type of ["durationchange", "error", "seeking", "timeupdate"]) {
  video.addEventListener(type, update);
}
update();
