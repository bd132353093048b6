# A snapshot every six hours, kept for a week. Agents get none of these keys.
parameters:
  _k3s:
    datastore: etcd
    config:
      etcd-snapshot-schedule-cron: '0 */6 * * *'
      etcd-snapshot-retention: 28
      etcd-snapshot-compress: true
