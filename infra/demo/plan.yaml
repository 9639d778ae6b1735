# What the demo subscriber starts with.
fences:
  lake:
    description: The lake and its shore.
    circle: { lon: -29.97923, lat: 30.01439, radiusMeters: 750 }
    graceSeconds: 45
  centre:
    description: The offices.
    geometry:
      type: Polygon
      coordinates:
        [[[-30.01, 29.991], [-29.99, 29.991], [-29.99, 30.009], [-30.01, 30.009], [-30.01, 29.991]]]
    graceSeconds: 45

subscriptions:
  lake-arrivals:
    scenario: area-enter
    params: { fences: [lake] }
    filter: { tags: { age: [{ numeric: ["<", 35] }] } }
    tags: [age]
    channel: city
  lake-lingerers:
    scenario: area-dwell
    params: { fences: [lake], seconds: 120 }
    filter: { tags: { segment: [premium] } }
    tags: [segment]
    channel: city
  lake-departures:
    scenario: area-exit
    params: { fences: [lake] }
    filter: { tags: { segment: [premium] } }
    tags: [segment]
    channel: city
  welcome-visitors:
    scenario: roaming-in
    channel: city
  top-up-reminder:
    scenario: low-balance
    params: { value: 5 }
    cooldownSeconds: 3600
    channel: city
  allowance-warning:
    scenario: allowance-used
    params: { value: { tag: allowanceMb, times: 0.8 } }
    tags: [allowanceMb]
    channel: city
