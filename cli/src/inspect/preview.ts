import type { Check } from '@tenure/controller';
import {
  blockedNamespaces,
  Evidence,
  findingsOf,
  forecastDeletion,
  objections,
  refusalByName,
  type Forecast,
  type RawNamespace,
} from '@tenure/deletion';
import { known } from '@tenure/errors';
import { Namespaces } from '@tenure/events';
import { next, objectId, type Finding, type NextStep } from '@tenure/findings';
import { command } from '@tenure/text';
import type { ClusterOptions, InstallationChoice } from '../options';
import { clusterFlags, installationFlags } from '../output/same-cluster';
import type { Config } from '../registry';

const isSame = (one: Pick<Finding, 'object'>, other: Pick<Finding, 'object'>): boolean =>
  objectId(one.object) === objectId(other.object);

/** What `explain` says of a live namespace: the same forecast on which `teardown` acts. */
export class Preview {
  private forecast: Forecast | undefined;
  /** A webhook or policy that covers the namespace is broken, and that must be fixed first. */
  private isBlocked = false;

  constructor(
    private readonly name: string,
    private readonly config: Config,
  ) {}

  readonly check: Check = async (context) => {
    const { name, config } = this;
    if (context.get(Namespaces, { name }).state !== 'found') return {};
    const evidence = new Evidence(context);
    const live = known(await evidence.get<RawNamespace>(Namespaces, { name }));
    if (!live) return {};
    if (live.metadata.deletionTimestamp) return blockedNamespaces(config)(context);
    const forecast = await forecastDeletion(evidence, live, config, {
      going: [name],
      addresses: config.temporal.addresses,
    });
    const risks = findingsOf(forecast, name);
    const doubted = [...forecast.notes, ...forecast.hangs].map(({ object }) => object);
    const gates = await blockedNamespaces(config, doubted)(context);
    // The forecast reports a webhook whose Service is down. Of one that fails in another way, it has only a doubt.
    const broken = (gates.findings ?? []).filter(
      ({ object, state }) => state !== 'does not answer' || !forecast.hangs.some((hang) => isSame(hang, { object })),
    );
    this.forecast = forecast;
    this.isBlocked = broken.length > 0;
    return {
      findings: [
        ...broken,
        ...risks.filter((risk) => risk.severity !== 'info' || !broken.some((each) => isSame(risk, each))),
      ],
      unchecked: [...forecast.unchecked, ...(gates.unchecked ?? [])],
    };
  };

  /** The report's last step, if there is one. */
  advice(options: ClusterOptions & InstallationChoice): NextStep[] {
    const { name, config, forecast } = this;
    if (!forecast || this.isBlocked || refusalByName(name, config)) return [];
    const teardown = (...flags: string[]): string =>
      command('tenure', 'teardown', name, ...flags, ...installationFlags(options), ...clusterFlags(options));
    return objections(forecast, {}).reasons.length > 0
      ? [next.reads('A teardown would be refused. See why.', teardown('--dry-run'))]
      : [next.destroys('Delete the namespace in a safe order.', teardown())];
  }
}
