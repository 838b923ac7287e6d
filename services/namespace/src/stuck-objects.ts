import { Inject, Injectable } from '@nestjs/common';
import { CONFIG } from '@tenure/config';
import type { Context, Scan } from '@tenure/controller';
import { Evidence, findStuckObjects } from '@tenure/deletion';
import type { Report } from '@tenure/findings';
import type { Config } from './manifest';

const SCAN_MS = { least: 5000, most: 5 * 60_000 };
/** All of them are stored in one message. */
const MOST_STORED = 50;

/** Looks for stuck objects of every kind that the service may list. No event tells of them, so it does so on a timer. */
@Injectable()
export class StuckObjects implements Scan {
  readonly name = 'stuck-objects';
  readonly subject = 'some objects that will not delete';
  readonly intervalMs: number;

  constructor(@Inject(CONFIG) private readonly config: Config) {
    this.intervalMs = Math.min(Math.max(2.5 * config.stuckAfter, SCAN_MS.least), SCAN_MS.most);
  }

  async inspect(context: Context): Promise<Report> {
    const evidence = new Evidence(context, this.intervalMs / 2);
    const { findings, omitted } = await findStuckObjects(evidence, this.config, MOST_STORED);
    // The service's rights to list are optional, so a kind that it may not list is not reported as unchecked.
    const why = `the service reports the oldest ${MOST_STORED}; tenure doctor shows all`;
    return { findings, unchecked: omitted > 0 ? [{ what: this.subject, why }] : [] };
  }
}
