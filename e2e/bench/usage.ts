// What a process has used, as Linux counts it.
import { readdirSync, readFileSync } from 'node:fs';
import type { Child, Tenure, TenureProcess } from '@tenure/sandbox';
import { median } from './statistics';

/** The time that all its threads have run. */
export function cpuMs({ pid }: Child) {
  const nanoseconds = (thread: string) => parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((ms, thread) => ms + nanoseconds(thread) / 1e6, 0);
}

const mebibytes = ({ pid }: Child, field: string) =>
  Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;

export const residentMiB = (child: Child) => mebibytes(child, 'VmRSS');
export const peakMiB = (child: Child) => mebibytes(child, 'VmHWM');

export const byService = (tenure: Tenure, read: (child: TenureProcess) => number) =>
  Object.fromEntries(tenure.processes.map((child) => [child.services.join(), read(child)]));

/** Gives a way to ask how much processor time each has used from now on. Those of one name are added up. */
export function meterCpu(children: Child[]) {
  const before = children.map(cpuMs);
  return () => {
    const used: Record<string, number> = {};
    children.forEach((child, index) => {
      const name = child.name.replace(/-\d+$/, '');
      used[name] = (used[name] ?? 0) + cpuMs(child) - before[index]!;
    });
    return used;
  };
}

/** Each name's median over the rounds. */
export const medianOfEach = (rounds: Record<string, number>[]) =>
  Object.fromEntries(Object.keys(rounds[0]!).map((name) => [name, median(rounds.map((round) => round[name]!))]));
