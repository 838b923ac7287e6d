import { eventually, type Incident } from '../../support';

/** Causes the incidents, and waits until the cluster and Temporal show that each has healed. */
export async function strikeAndHeal(incidents: Incident[]) {
  for (const incident of incidents) await incident.strike();
  for (const incident of incidents)
    await eventually(async () => {
      const { healed, state } = await incident.look();
      if (!healed) throw new Error(`not healed: ${state}`);
    });
}
