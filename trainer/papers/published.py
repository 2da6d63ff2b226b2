"""The figures that the papers print. Scores are in %, times in seconds."""


def _pemfc(*rows: tuple[float, float, float, float]) -> dict[str, dict[str, float]]:
    methods = ("GA-SVM", "PSO-SVM", "ABC-SVM", "PFCM-ABC-SVM")
    return {
        method: dict(zip(("C", "g", "train", "test"), row, strict=True))
        for method, row in zip(methods, rows, strict=True)
    }


# Tables 3-6, by noise variance.
PEMFC = {
    1.0: _pemfc(
        (90.64, 41.27, 95.97, 92.84),
        (96.84, 129.19, 95.67, 92.84),
        (82.53, 23.31, 95.82, 94.03),
        (84.28, 5.99, 97.46, 97.31),
    ),
    0.5: _pemfc(
        (81.77, 39.93, 95.67, 92.84),
        (100, 128.77, 95.52, 93.43),
        (73.02, 28.34, 95.37, 94.63),
        (80.88, 15.76, 98.81, 97.91),
    ),
    0.2: _pemfc(
        (85.50, 64.40, 96.27, 93.73),
        (100, 166.67, 96.27, 94.03),
        (92.46, 63.77, 96.57, 94.33),
        (80.14, 19.88, 98.81, 98.21),
    ),
    0.1: _pemfc(
        (89.03, 45.49, 95.82, 94.03),
        (100, 220.38, 96.57, 94.03),
        (99.97, 19.36, 95.37, 94.63),
        (75.18, 17.67, 98.66, 98.51),
    ),
}

# Table 4.
SOFC = {
    method: dict(zip(("precision", "recall", "f1", "seconds"), row, strict=True))
    for method, row in {
        "SVM": (95.2, 96.3, 95.7, 35.795),
        "PCA+SVM": (99.8, 100.0, 99.8, 17.588),
        "BP": (86.7, 86.4, 86.5, 145.23),
        "PCA+BP": (90.9, 90.9, 90.9, 95.47),
        "LSTM": (82.4, 82.6, 82.5, 378.17),
        "RNN": (82.2, 82.2, 82.2, 164.28),
    }.items()
}
SOFC_FIRST_COMPONENT, SOFC_SIX_COMPONENTS = 59.5, 95.4  # of the variance
