"""The files of machine-learning benchmarks: MATLAB, ARFF and folders of images."""

from collections.abc import Mapping

import mvframe


@mvframe.hookimpl
def mvframe_parts() -> Mapping[str, Mapping[str, str]]:
    return {}
