"""Sort a folder of photos from two labels a class. Needs the `pretrained` extra.

Subfolders are classes, and loose files have no label. To have such a folder, this cuts up the two
sample photos of scikit-learn, by danielbuechele and vultilion (CC BY 2.0).
"""

from pathlib import Path

from PIL import Image
from sklearn.datasets import load_sample_image

from keras_sae import cli

for name, sample, left, top in (("temple", "china", 60, 60), ("flower", "flower", 150, 70)):
    photo = Image.fromarray(load_sample_image(f"{sample}.jpg"))
    for index in range(6):
        is_labeled = index < 2
        folder = Path("photos", name) if is_labeled else Path("photos")
        folder.mkdir(parents=True, exist_ok=True)
        x = left + 40 * (index % 3)
        y = top + 60 * (index // 3)
        photo.crop((x, y, x + 220, y + 220)).save(folder / f"{name}_{index}.jpg")

# The same as `keras-sae fit photos ...` in a shell.
cli.main(["fit", "photos", "--out", "photos.keras"])
cli.main(["predict", "photos.keras", "photos", "--out", "photos.csv"])
print(Path("photos.csv").read_text())
