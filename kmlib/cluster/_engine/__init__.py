"""The algorithms: seeding, assignment, the update rules, and the record of a run that replay walks along."""
