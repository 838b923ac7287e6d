import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import type { Context, Scan } from '@tenure/controller';
import { inspectSweeps, sweepPlaceOf } from '@tenure/deletion';
import type { Report } from '@tenure/findings';
import type { Config } from './manifest';

const SCAN_MS = { least: 2000, most: 30_000 };
/** All of them are stored in one message. */
const MOST_STORED = 300;

/** Reports what the sweeps have recorded. They are CronJobs with accounts of their own, and have no login to the bus. */
@Injectable()
export class Sweeps implements Scan {
  readonly name = 'sweeps';
  readonly subject = 'what the sweeps did';
  readonly intervalMs: number;

  constructor(@Inject(CONFIG) private readonly config: Config) {
    // With no sweep, a scan only closes the findings of one that was removed.
    const wanted = config.sweeps.length > 0 ? config.stuckAfter / 4 : Infinity;
    this.intervalMs = Math.min(Math.max(wanted, SCAN_MS.least), SCAN_MS.most);
  }

  async inspect(context: Context): Promise<Report> {
    const place = sweepPlaceOf(this.config);
    if (!place) return { findings: [], unchecked: [] };
    const { findings } = await inspectSweeps(context, this.config.sweeps, place);
    const why = `the service reports ${MOST_STORED} findings, the worst first; tenure doctor shows all`;
    return {
      findings: findings.slice(0, MOST_STORED),
      unchecked: findings.length > MOST_STORED ? [{ what: this.subject, why }] : [],
    };
  }
}
