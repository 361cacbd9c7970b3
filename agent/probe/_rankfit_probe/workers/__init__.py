"""Gives the training's DataLoader the workers that --dp-workers asks for.

    hooks -> choice     which loader is the training's, judged before its workers fork
          -> notice     the one line of output, and the line in the records
          -> pool       under `auto`, an iterator whose workers come and go; with it:
               tuning     whether the count may change, and what lasts from pass to pass
               tuner      how many the measured times call for
               room       how many the job's memory, /dev/shm and open files allow
               worker     what runs in each: the seeds, and the stopwatch
               reach      whether a data set could tell one count from another

These modules are imported after PyTorch, and do not depend on whether the job is measured.
"""
