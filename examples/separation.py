"""Draws FastICA's consistency, and the separation of mixed images.

    python examples/separation.py [IMAGE IMAGE IMAGE]

The images must be of one size. Without them, it makes its own.
"""

import sys
import warnings

import numpy as np
import PIL.Image
from matplotlib.figure import Figure

import unmix
from unmix.demo.separation import waveforms

random = np.random.default_rng(0)


def patchwork() -> np.ndarray:
    image = np.zeros((256, 256))
    for top, left, height, width in random.integers(0, 200, (60, 4)):
        image[top : top + height, left : left + width] = random.random()
    return image


def performance_index(samples: int) -> float:
    mixing = random.normal(size=(4, 4))
    return unmix.performance_index(
        unmix.FastICA().fit(waveforms(samples, random) @ mixing.T).components_, mixing
    )


figure = Figure(figsize=(12, 6), layout="constrained")
left, right = figure.subfigures(1, 2)

counts = [40, 80, 200, 500, 1000, 2000, 5000]
with warnings.catch_warnings(action="ignore"):
    indices = np.array([[performance_index(count) for _ in range(100)] for count in counts])
axes = left.subplots()
axes.loglog(counts, indices.mean(axis=1), "o-", label="Mean of 100")
axes.fill_between(counts, *np.percentile(indices, [10, 90], axis=1), alpha=0.2, label="10% to 90%")
axes.set(title="Sine, square, sawtooth and noise", xlabel="Samples", ylabel="Performance index")
axes.legend()
print(
    *(f"{count}: {index:.2g}" for count, index in zip(counts, indices.mean(axis=1), strict=True)),
    sep=", ",
)

images = [np.array(PIL.Image.open(path).convert("F")) for path in sys.argv[1:]] or [
    patchwork() for _ in range(3)
]
sources = np.stack([image.ravel() / image.std() for image in images], axis=1)
mixing = random.uniform(0.2, 1, (len(images), len(images)))
mixed = sources @ mixing.T
ica = unmix.FastICA(differences=True).fit(mixed)
print("Signal to interference, dB:", unmix.signal_to_interference(ica.components_, mixing).round(1))
stages = {"Source": sources, "Mixed": mixed, "Separated": ica.transform(mixed)}
for row, (title, stage) in zip(right.subplots(3, len(images)), stages.items(), strict=True):
    for axes, image in zip(row, stage.T, strict=True):
        axes.imshow(image.reshape(images[0].shape), cmap="gray")
        axes.set(title=title, xticks=[], yticks=[])
figure.savefig("unmix-separation.png", dpi=150)
