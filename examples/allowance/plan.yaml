# Customers who reach 80% of their own data allowance, once in each month.
sources:
  data-usage:
    topics: [data-usage]
    subject: msisdn
    time: time
    timeZone: Asia/Shanghai # where a month begins
    fields: { megabytes: number, zeroRated: boolean }

scenarios:
  monthly-data:
    source: data-usage
    kind: total
    field: megabytes
    period: month
    where: { event: { zeroRated: [false] } }

subscriptions:
  top-up-offer:
    scenario: monthly-data
    params: { value: { tag: allowanceMb, times: 0.8 } }
    tags: [allowanceMb]
