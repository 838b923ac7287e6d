import type { Check } from '@tenure/controller';
import {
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
import { next, type NextStep } from '@tenure/findings';
import { command } from '@tenure/text';
import type { ClusterOptions, InstallationChoice } from '../options';
import { clusterFlags, installationFlags } from '../output/same-cluster';
import type { Config } from '../registry';

/** What `explain` says of a live namespace: the same forecast on which `teardown` acts. */
export class Preview {
  private forecast: Forecast | undefined;

  constructor(
    private readonly name: string,
    private readonly config: Config,
  ) {}

  readonly check: Check = async (context) => {
    const { name, config } = this;
    if (context.get(Namespaces, { name }).state !== 'found') return {};
    const evidence = new Evidence(context);
    const live = known(await evidence.get<RawNamespace>(Namespaces, { name }));
    if (!live || live.metadata.deletionTimestamp) return {};
    this.forecast = await forecastDeletion(evidence, live, config, {
      going: [name],
      addresses: config.temporal.addresses,
    });
    return { findings: findingsOf(this.forecast, name), unchecked: this.forecast.unchecked };
  };

  /** The report's last step, if there is one. */
  advice(options: ClusterOptions & InstallationChoice): NextStep[] {
    const { name, config, forecast } = this;
    if (!forecast || refusalByName(name, config)) return [];
    const teardown = (...flags: string[]): string =>
      command('tenure', 'teardown', name, ...flags, ...installationFlags(options), ...clusterFlags(options));
    return objections(forecast, {}).reasons.length > 0
      ? [next.reads('A teardown would be refused. See why.', teardown('--dry-run'))]
      : [next.destroys('Delete the namespace in a safe order.', teardown())];
  }
}
