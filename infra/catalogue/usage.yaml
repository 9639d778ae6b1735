# What people use, and what they have left to pay for it.
sources:
  usage:
    description: Rated data and voice records from the charging system.
    topics: [usage]
    subject: msisdn
    time: ratedAt
    timeFormat: yyyyMMddHHmmss
    timeZone: UTC # also where a day and a month begin
    fields:
      service: string # data or voice
      megabytes: number
      minutes: number
      zeroRated: boolean # free, and not taken from the allowance
      imsi: string
    identifying: [imsi]

  balances:
    description: An account's standing, after each charge or payment.
    topics: [balances]
    subject: msisdn
    time: ts
    timeFormat: epoch-s
    fields:
      billing: string # prepaid or postpaid
      balance: number
      overdue: number
      status: string # active or suspended
      accountId: string
    identifying: [accountId]

scenarios:
  data-used:
    description: Has used the given megabytes today.
    source: usage
    kind: total
    field: megabytes
    period: day
    where: { event: { service: [data] } }
  allowance-used:
    description: Has used the given share of their own data allowance this month.
    source: usage
    kind: total
    field: megabytes
    period: month
    where: { event: { service: [data], zeroRated: [{ none-of: [true] }] } }
  voice-used:
    description: Has talked for the given minutes this month.
    source: usage
    kind: total
    field: minutes
    period: month
    where: { event: { service: [voice] } }
  low-balance:
    description: Has a prepaid balance that falls below the given amount.
    source: balances
    kind: threshold
    field: balance
    direction: below
    where: { event: { billing: [prepaid] } }
  arrears:
    description: Has overdue bills that rise above the given amount.
    source: balances
    kind: threshold
    field: overdue
    direction: above
  suspension:
    description: Has their service suspended.
    source: balances
    kind: change
    field: status
    fireOnFirst: true
    filter: { event: { status: [suspended] } }
