"""Write the docs' tables and plots."""

from tuning.common import ROOT
from tuning.report import pages, plots


def main() -> None:
    for path in (ROOT / "docs").rglob("*.md"):
        path.write_text(pages.with_current_tables(path.read_text("utf-8")), "utf-8")
    images = ROOT / "docs" / "images"
    images.mkdir(exist_ok=True)
    for name, plot in plots.PLOTS.items():
        plot().savefig(images / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
