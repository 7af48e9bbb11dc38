"""How long a report takes to write and to open, beside scoring alone.

python benchmarks/report.py PREDICTIONS REFERENCES... [--browser /usr/bin/chromium]
"""

import argparse
import tempfile
from pathlib import Path

from measuring import densecap

_SEARCH = """() => {
  const [began, box] = [performance.now(), document.getElementById("search")];
  box.value = "man";
  box.oninput();
  document.body.offsetHeight;  // lays the page out
  return performance.now() - began;
}"""


def open_page(path: Path, browser: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(offline=True)
        page.goto(path.as_uri())
        opened = page.evaluate("performance.getEntriesByType('navigation')[0].domComplete")
        print(f"opens in  {opened / 1000:5.2f} s\nsearch    {page.evaluate(_SEARCH) / 1000:5.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions")
    parser.add_argument("references", nargs="+")
    parser.add_argument("--browser", help="a Chromium in which to open the page")
    args = parser.parse_args()
    inputs = args.predictions, "--references", *args.references
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        print(f"evaluate  {densecap('evaluate', *inputs)}")
        print(f"report    {densecap('report', *inputs, '--output', path)}")
        print(f"size      {path.stat().st_size / 1e6:5.2f} MB")
        if args.browser:
            open_page(path, args.browser)


if __name__ == "__main__":
    main()
