# Joining, paying, changing and leaving.
sources:
  payments:
    description: Top-ups and payments of bills, whether or not they went through.
    topics: [payments]
    subject: msisdn
    time: time
    timeZone: UTC # where a day begins
    fields:
      purpose: string # recharge or bill
      amount: number
      succeeded: boolean
      channel: string
      reference: string
    identifying: [reference]

  accounts:
    description: Operations on accounts from the customer system, each with the plan that it leaves in force.
    topics: [accounts]
    subject: msisdn
    time: time
    fields:
      operation: string # open, change-plan, service, port-out or close
      business: string # of a service: such as sim-swap or invoice
      plan: string
      channel: string
      customerId: string
    identifying: [customerId]

scenarios:
  new-customer:
    description: Opens an account.
    source: accounts
    kind: event
    where: { event: { operation: [open] } }
  recharge:
    description: Tops up a prepaid balance.
    source: payments
    kind: event
    where: { event: { purpose: [recharge], succeeded: [true] } }
  frequent-recharge:
    description: Has topped up the given number of times today.
    source: payments
    kind: total
    period: day
    where: { event: { purpose: [recharge], succeeded: [true] } }
  payment:
    description: Pays a bill.
    source: payments
    kind: event
    where: { event: { purpose: [bill], succeeded: [true] } }
  plan-change:
    description: Moves to another plan.
    source: accounts
    kind: change
    field: plan
    fireOnFirst: true # most accounts are older than the feed
    filter: { event: { operation: [change-plan] } }
  business-handled:
    description: Has a request handled, in a shop, by phone or in the app.
    source: accounts
    kind: event
    where: { event: { operation: [service] } }
  port-out:
    description: Takes their number to another operator.
    source: accounts
    kind: event
    where: { event: { operation: [port-out] } }
  account-closed:
    description: Closes the account.
    source: accounts
    kind: event
    where: { event: { operation: [close] } }
