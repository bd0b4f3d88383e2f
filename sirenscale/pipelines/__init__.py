"""Other people's inference code: what it is given, and what is made of its answer.

The process in which it runs is the business of `execution.pipelines`.
"""
