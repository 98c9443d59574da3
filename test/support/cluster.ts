import { Clientset } from "kubeloom/kubernetes";

let count = 0;

/** Makes a namespace for one test. */
export async function newNamespace(connection) {
  const name = `test-${++count}`;
  await new Clientset(connection).coreV1.namespaces().create({ metadata: { name } });
  return name;
}

/** Makes etcd forget all history, so that older versions and page tokens expire. */
export async function compact(plane) {
  const call = async (path, body) => {
    const response = await fetch(`${plane.etcdUrl}/v3/kv/${path}`, {
      method: "POST",
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  // A watch from the version just before the compacted one would still work.
  await call("put", { key: btoa("/elsewhere") });
  const { header } = await call("put", { key: btoa("/elsewhere") });
  await call("compaction", { revision: header.revision });
}
