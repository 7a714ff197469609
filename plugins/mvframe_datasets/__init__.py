"""The files of machine-learning benchmarks: MATLAB, ARFF and folders of images."""
