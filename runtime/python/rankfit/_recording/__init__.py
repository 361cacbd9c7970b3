"""Records where a Python training's time goes. The probe and the rankfit package both ship it.

It uses the standard library alone, and nothing outside this folder. Data flows one way:

    recorder -> timeline -> account -> intervals -> writer -> record_file

The training leaves marks with the recorder. The timeline moves each to the time at which the GPU
got there, the account books the time between them, and a thread of its own writes the sums.
"""

# The package records through the site's probe if their numbers agree. Raise it with any change to
# what the package calls in recorder.Recorder.
INTERFACE = 1
