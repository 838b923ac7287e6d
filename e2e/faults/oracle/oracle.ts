import { pause } from '@tenure/async';
import { messageOf } from '@tenure/errors';
import type { AuditEvent } from '@tenure/sandbox';
import { HEALTHY_TENANT } from '../workload/capsule';
import { isLedgerWrite, textsIn } from '../world/ledger';
import type { World } from '../world/world';
import { Deletions } from './deletions';
import { Leaks } from './leaks';
import { checkRecords } from './records';
import { clusterProblems, otherProblems } from './right-state';
import { Safety } from './safety';

export const CONVERGENCE_MS = 90_000;

/** All that Tenure may write besides its ledger, as `VERB RESOURCE`. */
const PERMITTED =
  /^(patch (persistentvolumes|tenants|secrets|applications|temporal(namespaces|schedules))|\w+ resourcequotas|create events)$/;

export const seconds = (ms: number) => Math.round(ms / 100) / 10;

/** Says what Tenure did wrong. It imports nothing of Tenure's rules, projections or bus. */
export class Oracle {
  readonly violations: { rule: string; what: string }[] = [];
  readonly figures: Record<string, number> = {};
  readonly leaks: Leaks;
  private readonly safety: Safety;
  private readonly deletions: Deletions;
  private watching = true;

  /** Make it before the world starts, so that it sees the whole history. */
  constructor(private readonly world: World) {
    this.safety = new Safety(world.history, this.accuse);
    this.deletions = new Deletions(world, this.accuse);
    this.leaks = new Leaks(world.history, this.accuse);
    void this.watch();
  }

  accuse = (rule: string, what: string) => {
    if (!this.violations.some((each) => each.what === what)) this.violations.push({ rule, what });
  };

  /** A credential also counts in base64, wherever it starts in the encoded text. */
  searchForCredentials(where: string, content: string) {
    const { argoToken, bus, tokens } = this.world;
    for (const credential of [argoToken, bus.token, ...tokens.map((token) => token.slice(-40))]) {
      const encoded = [0, 1, 2].map((skip) => Buffer.from(credential.slice(skip, skip + 33)).toString('base64'));
      if ([credential, ...encoded].some((form) => content.includes(form)))
        this.accuse('credential-leaked', `a credential is in ${where}`);
    }
  }

  /**
   * Call it when the last fault has ended. Tenure has converged when all is right and it has sent its last write, so a
   * write of any kind, even a refused one, begins the wait for quiet again.
   */
  async converge({ since: start = Date.now(), quietMs = 5000, limitMs = CONVERGENCE_MS, figure = 'convergedS' } = {}) {
    let rightSince: number | undefined;
    for (let checkedAt = 0; ; await pause(250)) {
      const now = Date.now();
      const problems = [...clusterProblems(this.world), ...this.leaks.problems()];
      const lastWrite = problems.length === 0 ? this.world.writes().at(-1) : undefined;
      const settledAt = Math.max(rightSince ?? now, Date.parse(lastWrite?.stageTimestamp) || 0);
      const late = settledAt - start > limitMs;
      if (problems.length === 0 && !late && now - checkedAt < 1000) continue;
      if (problems.length === 0 || late) {
        checkedAt = now;
        try {
          for await (const problem of otherProblems(this.world, this.leaks.openNames())) problems.push(problem);
        } catch (error) {
          problems.push(`cannot look: ${messageOf(error)}`);
        }
      }
      rightSince = problems.length === 0 ? (rightSince ?? now) : undefined;
      if (!late && (rightSince === undefined || now - settledAt < quietMs)) continue;

      this.figures[figure] = seconds(settledAt - start);
      if (late && problems.length === 0)
        problems.push(
          `all is right, but was not yet right and quiet; the last write was ${lastWrite?.verb} ${lastWrite?.requestURI}`,
        );
      for (const problem of problems) this.accuse('not-converged', `after ${limitMs / 1000} s, ${problem}`);
      return;
    }
  }

  /** The checks that need the whole run. */
  async conclude() {
    const { fleet, spans, bus } = this.world;
    this.watching = false;
    await this.deletions.check();
    for (const { process } of fleet.members.filter((member) => member.process.running))
      this.searchForCredentials('the metrics', (await process.get('/metrics')).body);
    // It is only for the report of a failure.
    await bus.recordContents().catch(() => undefined);
    await fleet.tenure.stop();
    for (const { name, exit, log } of fleet.tenure.processes) {
      if (exit.code !== 0)
        this.accuse('unclean-exit', `${name} ended with ${exit.signal ?? exit.code}: ${log.tail(3)}`);
      this.searchForCredentials('a log', log.lines().join('\n'));
    }
    this.searchForCredentials('a span', JSON.stringify(spans.spans));
    await Promise.all(bus.nodes.map((node) => node.stop()));
    this.searchForCredentials('a stream', bus.stored());

    for (const part of ['ledger', 'followed'] as const)
      this.searchForCredentials("the ledger's ConfigMaps", textsIn(this.world.history, part).join());

    const writes = this.world.writes().filter((write) => !isLedgerWrite(write));
    for (const { verb, objectRef, requestURI } of writes)
      if (!PERMITTED.test(`${verb} ${objectRef.resource}`)) this.accuse('forbidden-write', `${verb} ${requestURI}`);
    const repairs = writes.filter(
      ({ objectRef, responseStatus }) => objectRef.resource !== 'events' && responseStatus.code < 300,
    );
    for (const { objectRef, requestURI } of repairs)
      if (this.isOperatorsWork(objectRef))
        this.accuse('operator-overtaken', `a healthy operator's work was repeated: ${requestURI}`);
    const log = fleet.tenure.processes.flatMap((each) => each.log.lines());
    const records = checkRecords(log, repairs, this.accuse);
    Object.assign(this.figures, {
      repairs: repairs.length,
      races: this.safety.races,
      ...records,
      ...this.leaks.figures,
    });
  }

  /** Tenure's own condition is no operator's work. */
  private isOperatorsWork({ resource, subresource, name = '' }: AuditEvent['objectRef']) {
    if (this.world.neglected.has(name)) return false;
    if (resource === 'tenants') return name === HEALTHY_TENANT && !this.world.standalone;
    return resource === 'temporalnamespaces' && !subresource && name.startsWith('healthy-');
  }

  private async watch() {
    while ((await pause(1000), this.watching)) await this.deletions.check();
  }
}
