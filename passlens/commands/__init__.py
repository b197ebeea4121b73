"""What each command does once its arguments are read.

A command that has a report returns an `Outcome`, which the command line prints and the Python interface turns into a
result. The other commands return their exit status. Modules that only the text needs are imported when it is printed.
"""
