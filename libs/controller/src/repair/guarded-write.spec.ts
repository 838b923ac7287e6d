import { Namespaces, Volumes } from '@tenure/events';
import { resource } from '@tenure/kube';
import { guardedWrite } from './guarded-write';

it.each([
  Namespaces,
  Volumes,
  resource('v1', 'Secret', 'secrets', 'namespaced'),
  resource('apiregistration.k8s.io/v1', 'APIService', 'apiservices', 'cluster'),
  resource(
    'admissionregistration.k8s.io/v1',
    'ValidatingWebhookConfiguration',
    'validatingwebhookconfigurations',
    'cluster',
  ),
])('refuses to create or delete a $kind, whatever a rule asks', async (kind) => {
  for (const verb of ['create', 'delete']) {
    await expect(guardedWrite(undefined, { verb, kind, object: { name: 'x' } }, {})).rejects.toThrow(
      `Tenure will not ${verb} a ${kind.kind}`,
    );
  }
});
