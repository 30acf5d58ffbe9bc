personas:
  - a curious twelve-year-old
  - a student before an exam
  - an engineer who wants to know why
