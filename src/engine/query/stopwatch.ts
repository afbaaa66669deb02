/**
 * Gives the milliseconds since it was started, counting only those for which this process had a processor. It serves
 * the deadlines of work that cannot yield, which must not fail merely because the machine is busy.
 */
export function stopwatch(): () => number {
  const [startedMs, usage] = [performance.now(), process.cpuUsage()];
  return () => {
    const { user, system } = process.cpuUsage(usage);
    return Math.min(performance.now() - startedMs, (user + system) / 1000);
  };
}
