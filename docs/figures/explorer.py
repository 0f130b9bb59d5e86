"""Take the picture of the explorer. Run it with no argument; it writes explorer.png beside itself.

It needs playwright, Pillow, and Chromium on the PATH.
"""

import io
import shutil
from pathlib import Path

import symgeom as sg


def main() -> None:
    """Open the page of two ridges, and keep its top."""
    from PIL import Image
    from playwright.sync_api import sync_playwright

    psi = "(x^2 + y^2)/2 + a*log(cosh(x + y)) + b*atan(x - y)"
    dist = sg.GradientModel(psi, "x y", "a b")(a=-0.25, b=0.45)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-lcd-text"]
        )
        page = browser.new_page(viewport={"width": 1180, "height": 1200})
        page.set_content(sg.explore(dist).html)
        page.wait_for_selector(".key")
        box = page.locator("main").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1180, "height": box["y"] + box["height"] + 16}
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
    coarser = picture.point(lambda level: level | 3)  # six bits a colour make a smaller file
    coarser.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
