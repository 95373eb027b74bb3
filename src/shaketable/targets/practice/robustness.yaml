# The robustness tests of `shaketable demo`: few enough to take seconds.
name: practice cloud
system: practice
sessions: 24
robustness:
  strength: 1
  Smt-Ph: [operational, deprovisioning]
  Cnc: true
  operations:
    provision: {valid_only: [server_id], races: false} # Each of its cases waits for a server to be built.
