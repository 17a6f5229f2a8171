// Every call into foreign code gets a scope of its own. `Context.add` would copy all of the gateway's services to add
// it, which was an eighth of the memory that a turn allocates.
import * as Context from "effect/Context";
import * as Scope from "effect/Scope";

type Services = ReadonlyMap<string, unknown>;

const SCOPE = Scope.Scope.key;

/** The services of `base`, with this scope. Only listing them makes a copy. */
class ServicesWithScope implements Services {
  constructor(
    private readonly base: Services,
    private readonly scope: Scope.Scope,
  ) {}

  get(key: string): unknown {
    return key === SCOPE ? this.scope : this.base.get(key);
  }

  has(key: string): boolean {
    return key === SCOPE || this.base.has(key);
  }

  get size(): number {
    return this.base.size + Number(!this.base.has(SCOPE));
  }

  entries(): MapIterator<[string, unknown]> {
    return this.copy().entries();
  }

  keys(): MapIterator<string> {
    return this.copy().keys();
  }

  values(): MapIterator<unknown> {
    return this.copy().values();
  }

  forEach(visit: (service: unknown, key: string, all: Services) => void): void {
    this.copy().forEach(visit);
  }

  [Symbol.iterator](): MapIterator<[string, unknown]> {
    return this.entries();
  }

  private copy(): Services {
    return new Map(this.base).set(SCOPE, this.scope);
  }
}

/** The same as `Context.add(context, Scope.Scope, scope)`. Effect never changes a context's map. */
export const withScope = <R>(context: Context.Context<R>, scope: Scope.Scope): Context.Context<R | Scope.Scope> =>
  Context.unsafeMake(new ServicesWithScope(context.unsafeMap, scope) as Services as Map<string, unknown>);
