// One player floats over the page, so that it is in sight and moves nothing. No file is touched
// until something is played.
"use strict";

const byId = (id) => document.getElementById(id);

const player = (() => {
  const box = byId("player");
  const [title, close, video, message] = box.querySelectorAll("span, button, video, output");
  const playhead = Object.assign(document.createElement("div"), { className: "playhead" });
  let length = 1;
  let opener;

  function trouble() {
    if (video.error) return "The file has moved, or this browser cannot play it.";
    if (!video.readyState) return "";
    if (!(video.seekable.length && video.seekable.end(0))) {
      return (
        "The browser cannot seek in this video, so events play from 0:00. Some servers cause " +
        "this, such as Python's built-in one. Open the page as a file, or press Video folder…"
      );
    }
    return opener.second >= video.duration ? "This event starts after the video ends." : "";
  }

  // Say what is wrong, and keep off whatever was clicked.
  function arrange() {
    message.value = trouble();
    message.hidden = !message.value;
    const [ours, theirs] = [box, opener.node].map((node) => node.getBoundingClientRect());
    if (ours.top < theirs.bottom && theirs.top < ours.bottom && ours.left < theirs.right) {
      box.classList.toggle("high", theirs.top + theirs.bottom > innerHeight);
    }
    if (opener.second >= video.duration) video.pause();
  }

  function stop() {
    if (box.contains(document.activeElement)) opener.node.focus({ preventScroll: true });
    video.pause();
    playhead.remove();
    box.hidden = true;
  }

  video.onerror = video.onloadedmetadata = arrange;
  video.ontimeupdate = () => {
    playhead.style.left = `${Math.min(100, (100 * video.currentTime) / length)}%`;
  };
  close.onclick = stop;
  addEventListener("keydown", ({ key }) => key === "Escape" && stop());

  return {
    stop,
    play({ link, timeline, duration }, node, second, label) {
      [opener, length] = [{ node, second }, duration];
      if (video.getAttribute("src") !== link || video.error) video.src = link;
      title.textContent = title.title = label;
      timeline.append(playhead);
      box.hidden = false;
      video.currentTime = Math.max(0, second);
      video.play().catch(() => {}); // `trouble` has the message
      arrange();
    },
  };
})();
