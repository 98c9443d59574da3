// A deploy script: deploy KUBECONFIG NAMESPACE FILE
import { connect } from "kubeloom";
import { applyManifests, loadManifests } from "kubeloom/manifests";

const [kubeconfig, namespace, file = ""] = process.argv.slice(2);
const connection = await connect({ kubeconfig });
const objects = await loadManifests(file);
const changes = await applyManifests(connection, objects, { fieldManager: "deploy", namespace });
console.log(changes.map(({ action, object }) => `${object.metadata.name} ${action}`).join("\n"));
await connection.close();
