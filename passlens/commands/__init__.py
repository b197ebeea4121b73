"""What each command does once its arguments are read.

A command that has a report returns an `Outcome`, which the command line prints and the Python interface turns into a
result. The other commands return their exit status.
A slow import that only the text or only the JSON needs is made when that is asked for, so that TVM starts sooner.
"""
