# The robustness tests of `shaketable demo`: few enough to take seconds.
name: practice cloud
system: practice
sessions: 24
robustness:
  strength: 1
  Smt-Ph: [operational, deprovisioning]
