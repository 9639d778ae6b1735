sources:
  signalling:
    topics: [signalling]
    subject: msisdn
    time: time
    cell: cell
    fields: { rat: string }

scenarios:
  area-dwell: { source: signalling, kind: dwell }
  area-exit: { source: signalling, kind: exit }

fences:
  lake:
    circle: { lon: -29.979, lat: 30.014, radiusMeters: 750 }

subscriptions:
  # People under 35 who have stayed for half an hour.
  boat-offer:
    scenario: area-dwell
    params: { fences: [lake], seconds: 1800 }
    filter: { tags: { age: [{ numeric: ["<", 35] }] } }
    tags: [age]
  # Members, as they leave.
  member-survey:
    scenario: area-exit
    params: { fences: [lake] }
    filter: { tags: { segment: [member] } }
