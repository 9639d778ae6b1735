# Everyone in a flood zone when the warning starts, and whoever arrives later, once each.
sources:
  river-signalling:
    topics: [river-signalling]
    subject: msisdn
    time: time
    cell: cell

scenarios:
  river-enter: { source: river-signalling, kind: enter }

fences:
  flood-zone:
    geometry:
      type: Polygon
      coordinates: [[[120.1, 30.1], [120.2, 30.1], [120.2, 30.15], [120.1, 30.15], [120.1, 30.1]]]
    # A cell just outside the zone may still serve people inside it.
    bufferMeters: 500

subscriptions:
  flood-warning:
    scenario: river-enter
    params: { fences: [flood-zone] }
    includePresent: true
    oncePerSubject: true
    # Leave this out to start now.
    startsAt: "2026-07-01T12:00:00Z"
