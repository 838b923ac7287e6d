import { pause } from '@tenure/async';
import { Tenure, type TenureOptions } from '@tenure/sandbox';
import { readInstallation } from './status';

export interface Finding {
  reason: string;
  severity: string;
  message: string;
  remedy: string;
  object: { apiVersion?: string; kind: string; namespace?: string; name: string };
  causes?: Finding[];
}

/** Running services, and what `tenure status` says of them. */
export class Installation extends Tenure {
  readonly prefix: string;
  /** The arguments that point `tenure status` or `tenure history` at this installation. */
  readonly busArgs: string[];
  private readonly nats: string;
  private asking: Promise<{ findings: Finding[] } & Record<string, unknown>> | undefined;
  private previous: Promise<unknown> = Promise.resolve();

  constructor(options: TenureOptions, prefix: string) {
    super(options);
    this.prefix = prefix;
    this.nats = options.nats ?? '';
    this.busArgs = ['--nats', this.nats, '--prefix', prefix];
  }

  /** A reading is costly, so callers who arrive during one, or shortly after, share the next. */
  status() {
    return (this.asking ??= this.previous.then(async () => {
      await pause(400);
      this.asking = undefined;
      const answer = readInstallation(this.nats, this.prefix);
      this.previous = answer.catch(() => undefined);
      return answer;
    }));
  }

  /** The open findings, or those with this reason and about an object with this kind, namespace or name. */
  async findings({ reason, ...object }: { reason?: string; kind?: string; namespace?: string; name?: string } = {}) {
    return (await this.status()).findings.filter(
      (finding) =>
        (reason === undefined || finding.reason === reason) &&
        Object.entries(object).every(([field, value]) => finding.object[field] === value),
    );
  }
}
