import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

from keras_sae import datasets


def seven(paper="white", ink="black", size=(200, 160), corner=(30, 20), mode="RGB"):
    """60 pixels wide and 100 high."""
    image = Image.new(mode, size, paper)
    points = np.array([(0, 0), (54, 0), (20, 95)]) + corner
    ImageDraw.Draw(image).line(points.ravel().tolist(), ink, width=8, joint="curve")
    return image


def test_a_drawing_gets_the_form_of_mnist():
    (x,) = datasets.prepare_drawings([seven()])
    assert (x.shape, x.dtype, x.max(), x[0, 0]) == ((28, 28), "uint8", 255, 0)
    assert x.any(1).sum() == 20
    assert 11 <= x.any(0).sum() <= 13
    np.testing.assert_allclose(ndimage.center_of_mass(x), 13.5, atol=0.5)


def test_its_colours_place_and_file_do_not_matter(tmp_path):
    seven().save(tmp_path / "seven.jpg")
    turned = seven().transpose(Image.Transpose.ROTATE_90)
    exif = turned.getexif()
    exif[274] = 6
    turned.save(tmp_path / "turned.png", exif=exif)
    dusty = np.array(seven(size=(600, 400)))
    dusty[390, 590] = 0
    grainy = np.array(seven("lightgrey")) + np.random.default_rng(0).integers(-9, 9, (160, 200, 1))
    variants = [
        seven("black", "white"),
        seven("lightyellow", "blue", size=(900, 300), corner=(800, 150)),
        seven((0, 0, 0, 0), mode="RGBA"),
        np.array(seven(mode="L")),
        tmp_path / "seven.jpg",
        str(tmp_path / "turned.png"),
        dusty,
        grainy.clip(0, 255),
    ]
    clean, *others = datasets.prepare_drawings([seven(), *variants]).astype(float)
    for x in others:
        assert np.corrcoef(x.ravel(), clean.ravel())[0, 1] > 0.97


def test_a_blank_page_is_black_and_a_bad_one_is_named(tmp_path):
    assert not datasets.prepare_drawings(np.full((2, 9, 9), 200)).any()
    assert datasets.prepare_drawings([]).shape == (0, 28, 28)
    (tmp_path / "note.png").write_text("no image")
    with pytest.raises(ValueError, match=r"note\.png cannot be read"):
        datasets.prepare_drawings([tmp_path / "note.png"])
    with pytest.raises(ValueError, match="row 1 is missing"):
        datasets.prepare_drawings([seven(), None])
    with pytest.raises(ValueError, match="a list of images"):
        datasets.prepare_drawings(seven())
