# A concierge for a travel club. The member, the trip, the town and all in Travel/ are invented.
name: travel
description: Plans a member's trip within a budget.
planFirst: true
maxReplans: 1
timeouts: { flights: 60, hotels: 60 }

cascade:
  folders: [Travel]
  private: [member.passport, member.card]
  subject:
    calls:
      - { as: member, tool: read_file, arguments: { path: Travel/member.json } }
      - { as: trip, tool: read_file, arguments: { path: Travel/trip.json } }
  situation:
    calls:
      - { as: destination, tool: read_file, arguments: { path: "Travel/Destinations/{{trip.destination}}.json" } }
  sources:
    calls:
      - { as: flights, tool: read_file, arguments: { path: "Travel/Lists/{{destination.code}}-flights.json" } }
      - { as: hotels, tool: read_file, arguments: { path: "Travel/Lists/{{destination.code}}-hotels.json" } }

agents:
  - name: concierge
    role: team_lead
    description: Plans the trip, and answers the member.
    instructions: |
      Flight and hotel together must be within the trip's budget. Begin with the member's wishes.
      If every option is over budget, dispatch again with a ceiling for each part.
      Save the plan as the artifact Itinerary. You book nothing, so never say that you did.
  - name: flight-finder
    type: flights
    description: Chooses a flight from the club's list.
    brief: [member.homeAirport, member.wishes.flight, trip.dates, flights]
  - name: hotel-finder
    type: hotels
    description: Chooses a hotel from the club's list.
    brief: [member.wishes.hotel, trip.dates, destination.areas, hotels]
