import { Tenure, type TenureOptions } from '@tenure/sandbox';
import { cli } from './cli';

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
  private asking: Promise<{ findings: Finding[] } & Record<string, unknown>> | undefined;
  private previous: Promise<unknown> = Promise.resolve();

  constructor(options: TenureOptions, prefix: string) {
    super(options);
    this.prefix = prefix;
    this.busArgs = ['--nats', options.nats ?? '', '--prefix', prefix];
  }

  /** Running the command is costly, so callers who arrive during one call share the next call. */
  status() {
    return (this.asking ??= this.previous.then(() => {
      this.asking = undefined;
      const answer = this.ask();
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

  private async ask() {
    const { code, stdout, stderr } = await cli(['status', ...this.busArgs, '-o', 'json']);
    if (!stdout.startsWith('{')) throw new Error(`tenure status ended with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }
}
