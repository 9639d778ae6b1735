/**
 * Aborts when the process is asked to stop, or the parent that it has a channel to dies.
 * Repeats are ignored: under npm, one Ctrl-C arrives twice.
 */
export function stopSignal(): AbortSignal {
  const stop = new AbortController();
  for (const event of ['SIGINT', 'SIGTERM', 'SIGHUP', 'disconnect']) process.on(event, () => stop.abort());
  // Listening would otherwise keep a process that has failed alive.
  process.channel?.unref();
  if (process.send && !process.connected) stop.abort();
  return stop.signal;
}
