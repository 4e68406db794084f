# What the scripted model of `forge demo` replies. The first entry that fits is used. It fits if the agent's
# instructions hold `agent`, and the last message holds `after`. The tools that it calls are real.

- agent: You keep the stock list
  after: "Rye flour: 2 sacks"
  say: The delivery is not on the list yet, so I will add it.
  calls:
    - edit_file: { path: Operations/Stock/Stock.md, old_text: "Rye flour: 2 sacks", new_text: "Rye flour: 8 sacks" }
- { agent: You keep the stock list, after: Saved, say: The stock list now has the delivery. }
- agent: You keep the stock list
  after: were delivered
  say: I will read the stock list first.
  calls: [read_file: { path: Operations/Stock/Stock.md }]
- { agent: You keep the stock list, say: I have left the stock list as it was. }

- agent: You are supervisor
  after: Result from research-lead
  say: The research team recommends two delivery routes in place of one. Its report and its estimate are among the artifacts.
- agent: You are supervisor
  after: No result from
  say: The research team gave no result, so I have no answer.
- agent: You are supervisor
  say: This model is scripted, so whatever you ask, I hand the research team one question about delivery routes.
  calls: [delegate_to_team: { team: research, task: Should the bakery deliver on one route or two? }]

- agent: You are research-lead
  after: Saved Report
  say: Two routes are better. They should save about 25 minutes each morning, which is an estimate. The report has the rest.
- agent: You are research-lead
  after: No result from
  say: A specialist gave no result, so I have written no report.
- agent: You are research-lead
  after: Result from
  calls:
    - save_note: { text: Two delivery routes were estimated to save 25 minutes., for: team }
    - save_artifact:
        name: Report
        content: |
          # One route or two?

          **Two.** With twelve stops, one van needs about 70 minutes, and two need about 45.

          - Both figures are estimates, from the program `routes.py`, which nobody has run.
          - A second route needs a second driver.
- agent: You are research-lead
  say: I will have the facts and the figures worked out at the same time.
  calls:
    - delegate_to_agent: { agent: researcher, task: Find what the project documents say about delivery routes. }
    - delegate_to_agent: { agent: engineer, task: Estimate the time for twelve stops on one route and on two. }

- agent: You are researcher
  after: Operations/
  say: The documents in Operations/Projects/Delivery Routes cover the routes. The requirements and the research are there, with a spec.
- agent: You are researcher
  say: I will search the project documents.
  calls: [search_files: { query: route }]

- agent: You are engineer
  after: Saved routes.py
  say: One route takes about 70 minutes, and two take about 45 each. I could not run the program, so I added a todo to check it.
- agent: You are engineer
  say: I will write the estimate as a small program.
  calls:
    - create_item: { title: Run routes.py and check the estimate, list: Mine }
    - save_artifact:
        name: routes.py
        type: code
        content: |
          def minutes(stops: int, routes: int) -> float:
              return 20 + 50 / 12 * stops / routes

- agent: You are concierge
  after: Saved Itinerary as version 2
  say: The itinerary is ready, at 590 of your 700 euros. Nothing is booked.
- agent: You are concierge
  after: The operator answers
  calls:
    - save_artifact:
        name: Itinerary
        content: |
          # Porto Azul, 14 to 17 May

          | | | Euros |
          | --- | --- | --- |
          | Flight | Midday, one stop | 260 |
          | Hotel | Fig Tree Inn, in the Old Town | 330 |
          | In all | | 590 |

          This model is scripted, so it takes any answer as a yes.
- agent: You are concierge
  after: No result from
  say: A search gave no result, so I cannot offer a whole trip.
- agent: You are concierge
  after: Fig Tree Inn, 330
  say: This is within the budget, but it meets neither of the member's wishes.
  calls:
    - save_artifact:
        name: Itinerary
        content: |
          # Porto Azul, 14 to 17 May

          | | | Euros |
          | --- | --- | --- |
          | Flight | Midday, one stop | 260 |
          | Hotel | Fig Tree Inn, in the Old Town | 330 |
          | In all | | 590 |

          A draft. It waits for your answer.
    - ask_operator:
        question: A direct flight and a harbour hotel cost at least 930 euros, and the budget is 700. One stop and the Old Town cost 590. Will that do?
- agent: You are concierge
  after: Result from
  say: The cheapest of these come to 930 euros, so every option is over the budget of 700. I will set ceilings.
  calls:
    - dispatch:
        subtasks:
          - { id: flight, agent_type: flights, task: Find a return flight., constraints: [At most 300 euros, Stops are allowed] }
          - { id: hotel, agent_type: hotels, task: Find a hotel for three nights., constraints: [At most 400 euros, Any area] }
- agent: You are concierge
  say: I will look for a flight and a hotel at the same time, beginning with the member's wishes.
  calls:
    - dispatch:
        subtasks:
          - { id: flight, agent_type: flights, task: Find a return flight., constraints: [Direct], result_format: Each option with its price }
          - { id: hotel, agent_type: hotels, task: Find a hotel for three nights., constraints: [By the harbour], result_format: Each option with its price }

- { agent: You are flight-finder, after: At most, say: "One flight on the list is within the ceiling: Midday, one stop, 260 euros." }
- { agent: You are flight-finder, say: "The list has two direct flights. Evening direct is 390 euros, and Morning direct is 420 euros." }
- { agent: You are hotel-finder, after: At most, say: "One hotel on the list is within the ceiling: Fig Tree Inn, 330 euros, in the Old Town." }
- { agent: You are hotel-finder, say: "The list has two hotels by the harbour. Harbour House is 540 euros, and The Quay is 610 euros." }
