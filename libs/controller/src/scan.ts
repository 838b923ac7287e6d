import { pause } from '@tenure/async';
import { classify, isBug } from '@tenure/errors';
import type { FindingStore, Report } from '@tenure/findings';
import { ReconcileContext } from './context';
import type { Environment } from './reconcile';
import type { Context } from './reconciler';

/** A rule about the whole cluster that no event can trigger, so each replica runs it on a timer. It never repairs. */
export interface Scan {
  /** Stored findings are keyed by this name, so it never changes. */
  readonly name: string;
  /** What it looks for. This stands under `unchecked` if the scan fails. */
  readonly subject: string;
  readonly intervalMs: number;
  inspect(context: Context): Promise<Report>;
}

type ScanEnvironment = Pick<Environment, 'readers' | 'telemetry'> & { store: FindingStore };

/** Stores the scan's report in place of every record under its name. A failed scan leaves its findings open. */
export async function scanOnce(scan: Scan, { readers, store, telemetry }: ScanEnvironment): Promise<void> {
  const key = `${scan.name} cluster`;
  const stored = store.keys().filter((each) => each.startsWith(`${scan.name} `));
  const version = store.version(key);
  const count = (outcome: string): void =>
    telemetry.metrics.count('tenure_inspections', { reconciler: scan.name, outcome });
  const report = await scan.inspect(new ReconcileContext(readers, { acting: false, since: performance.now() })).then(
    (result) => {
      count(result.findings.length > 0 ? 'findings' : 'healthy');
      return result;
    },
    (thrown: unknown): Report => {
      readers.signal.throwIfAborted();
      count('failed');
      if (isBug(thrown)) telemetry.bug(thrown, { reconciler: scan.name });
      return {
        findings: stored.flatMap((each) => store.get(each)?.findings ?? []),
        unchecked: [{ what: scan.subject, why: classify(thrown).message }],
      };
    },
  );
  readers.signal.throwIfAborted();
  for (const other of stored) if (other !== key) await store.put(other, { findings: [], unchecked: [] });
  await store.put(key, report, version);
}

/** The first scan comes one interval after the start, so that a restart costs the API server no lists. */
export async function runScan(scan: Scan, environment: ScanEnvironment): Promise<void> {
  const { signal } = environment.readers;
  for (await pause(scan.intervalMs, signal); !signal.aborted; await pause(scan.intervalMs, signal))
    await scanOnce(scan, environment).catch((error: unknown) => {
      // A conflict means that another replica has just stored its own scan.
      if (classify(error).errorClass !== 'Conflict') throw error;
    });
}
