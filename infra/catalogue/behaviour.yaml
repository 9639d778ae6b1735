# Where people are, and what they do with their phones.
sources:
  signalling:
    description: Mobility procedures from the core network, with the serving cell.
    topics: [signalling]
    subject: msisdn
    time: ts
    timeFormat: epoch-ms
    cell: cell
    fields:
      procedure: string # attach, detach, handover or update
      cause: string # of an attach or detach: power-on, power-off or coverage
      rat: string # 3G, 4G or 5G
      model: string
      imsi: string
      imei: string
    identifying: [imsi, imei]

  registrations:
    description: The network that serves each subject, from the home and visitor registers.
    topics: [registrations]
    subject: msisdn
    time: time
    fields:
      roaming: string # none, inbound, outbound or international
      region: string
      homeRegion: string
      country: string
      imsi: string
    identifying: [imsi]
    locating: [region, country]

  calls:
    description: One record for each call attempt, written when it ends.
    topics: [calls]
    subject: msisdn
    time: endedAt
    fields:
      direction: string # outgoing or incoming
      answered: boolean
      seconds: number
      peerType: string # mobile, fixed or service
      peer: string
    identifying: [peer]

  orders:
    description: Each step of an order for a product.
    topics: [orders]
    subject: msisdn
    time: time
    fields:
      product: string
      price: number
      state: string # submitted, completed or failed
      channel: string
      orderId: string
    identifying: [orderId]

scenarios:
  area-enter:
    description: Enters one of the fences.
    source: signalling
    kind: enter
  area-dwell:
    description: Has stayed in one of the fences for the given seconds.
    source: signalling
    kind: dwell
  area-exit:
    description: Has left one of the fences, or fallen silent in it.
    source: signalling
    kind: exit
  network-change:
    description: Moves between 4G and 5G.
    source: signalling
    kind: change
    field: rat
    where: { event: { rat: [4G, 5G] } }
  terminal-change:
    description: Starts using another model of phone.
    source: signalling
    kind: change
    field: model
  power-on:
    description: Switches the phone on.
    source: signalling
    kind: event
    where: { event: { procedure: [attach], cause: [power-on] } }
  power-off:
    description: Switches the phone off.
    source: signalling
    kind: event
    where: { event: { procedure: [detach], cause: [power-off] } }
  long-silence:
    description: Has not been heard from for the given seconds.
    source: signalling
    kind: absence

  # These use `filter`, not `where`: each must also see the registrations that do not fire it.
  roaming-in:
    description: Arrives from another region or network.
    source: registrations
    kind: change
    field: roaming
    fireOnFirst: true
    filter: { event: { roaming: [inbound] } }
  roaming-out:
    description: Arrives in another region of the home country.
    source: registrations
    kind: change
    field: region
    fireOnFirst: true
    filter: { event: { roaming: [outbound] } }
  international-roaming:
    description: Arrives in a foreign country.
    source: registrations
    kind: change
    field: country
    fireOnFirst: true
    filter: { event: { roaming: [international] } }
  roaming-return:
    description: Comes home from roaming.
    source: registrations
    kind: change
    field: roaming
    filter: { event: { roaming: [none] }, previous: { roaming: [outbound, international] } }

  voice-call:
    description: Ends a call that was answered.
    source: calls
    kind: event
    where: { event: { answered: [true] } }
  product-order:
    description: Completes an order for a product.
    source: orders
    kind: event
    where: { event: { state: [completed] } }
