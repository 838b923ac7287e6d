import { heldBy } from './locked-out';

it("quotes a namespace's conditions without their credentials", () => {
  const conditions = [{ status: 'True', message: 'webhook says: sent Bearer hunter2' }];
  expect(heldBy({ status: { conditions } })).toBe('Its conditions say: webhook says: sent Bearer REDACTED.');
});
