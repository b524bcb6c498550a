"""What differs between kinds of model: how outputs are read, and which metrics and losses they have.

`base.Task` is the interface, and `factory.task_for` gives a monitor's task. A new task is a module with a subclass
of `Task`, an entry in `registry`, and a case in the contract test.
"""
