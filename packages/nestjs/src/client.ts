import { Inject } from '@nestjs/common';

/** The token of the application's lock client, for `inject`, `app.get` and `overrideProvider`. */
export const LOCK_CLIENT = Symbol.for('KeyholdModule.LOCK_CLIENT');

/** Injects the application's lock client into a constructor parameter or a property. */
export function InjectLockClient(): PropertyDecorator & ParameterDecorator {
  return Inject(LOCK_CLIENT);
}
