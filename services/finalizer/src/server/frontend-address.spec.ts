import { TemporalClusters } from '@tenure/events';
import fc from 'fast-check';
import { Obstacle } from '../obstacle';
import { frontendOf } from './frontend-address';

const cluster = (spec, name = 'prod', namespace = 'infra') =>
  TemporalClusters.project({
    metadata: { name, namespace, uid: 'u', resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z' },
    spec,
  });
const mTLS = { frontend: { enabled: true } };
const internalFrontend = { enabled: true };

it.each([
  [{}, 'prod-frontend.infra.svc:7233'],
  [{ services: { frontend: { port: 9000 } } }, 'prod-frontend.infra.svc:9000'],
  [{ services: { internalFrontend } }, 'prod-internal-frontend-headless.infra.svc:7236'],
  [{ services: { internalFrontend: { enabled: true, port: 9001 } } }, 'prod-internal-frontend-headless.infra.svc:9001'],
  [{ services: { internalFrontend: { enabled: false, port: 9001 } } }, 'prod-frontend.infra.svc:7233'],
  [{ mTLS: { internode: { enabled: true } } }, 'prod-frontend.infra.svc:7233'],
  [{ mTLS: { ...mTLS, provider: 'istio' }, services: { internalFrontend } }, 'prod-frontend.infra.svc:7233'],
])('dials %j in plain text at %s', (spec, address) => {
  expect(frontendOf(cluster(spec), {})).toEqual({
    cluster: 'infra/prod',
    address,
    mesh: spec.mTLS?.frontend?.enabled ? spec.mTLS.provider : undefined,
  });
});

it("uses the public frontend and the operator's certificate under mutual TLS, at an overridden address too", () => {
  const secured = cluster({ mTLS, services: { internalFrontend } });
  const tls = {
    secret: { namespace: 'infra', name: 'prod-frontend-certificate' },
    serverName: 'prod-frontend.infra.svc.cluster.local',
  };
  expect(frontendOf(secured, {})).toMatchObject({ address: 'prod-frontend.infra.svc:7233', tls });
  expect(frontendOf(secured, { 'infra/prod': '127.0.0.1:1' })).toMatchObject({ address: '127.0.0.1:1', tls });
});

it("names a Service in the cluster's own namespace, or nothing, whatever the name and port", () => {
  const names = fc.oneof(fc.domain(), fc.string({ minLength: 1 }), fc.constant('prod'));
  const ports = fc.oneof(fc.integer({ min: -10, max: 70_000 }), fc.double({ noNaN: true, noDefaultInfinity: true }));
  const staysInside = (name, port) => {
    let address;
    try {
      ({ address } = frontendOf(cluster({ services: { frontend: { port } } }, name, 'com'), {}));
    } catch (error) {
      return error instanceof Obstacle;
    }
    return /^[-a-z0-9]+\.com\.svc:[1-9]\d{0,4}$/.test(address) && port <= 65_535;
  };
  fc.assert(fc.property(names, ports, staysInside), { seed: 1 });
});
