//! The least that an axum server can cost.
//!
//! `POST /NAME` answers with the bytes of the file NAME in the given folder. `POST /listen` opens an event stream, and
//! `POST /tell` sends its body to every such stream.

use std::{collections::HashMap, convert::Infallible, error::Error, fs, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::header,
    response::sse::{Event, Sse},
    routing::post,
    serve::ListenerExt,
};
use futures_util::{StreamExt, stream};
use tokio::sync::broadcast;

type Answers = Arc<HashMap<String, Bytes>>;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut answers = HashMap::new();
    for entry in fs::read_dir(std::env::args().nth(1).ok_or("name a folder of answers")?)? {
        let entry = entry?;
        answers.insert(
            entry.file_name().to_string_lossy().into_owned(),
            Bytes::from(fs::read(entry.path())?),
        );
    }
    let answer = async |State(answers): State<Answers>, Path(name): Path<String>, _request: Bytes| {
        (
            [(header::CONTENT_TYPE, "application/json")],
            answers.get(&name).cloned().unwrap_or_default(),
        )
    };
    let sender = broadcast::Sender::<Arc<str>>::new(16);
    let subscriber = sender.clone();
    let listen = move |_request: Bytes| async move {
        let told = stream::unfold(subscriber.subscribe(), async |mut told| {
            Some((told.recv().await.ok()?, told))
        });
        let texts = stream::iter(["acknowledged".into()]).chain(told);
        Sse::new(texts.map(|text| Ok::<_, Infallible>(Event::default().data(text))))
    };
    let tell = move |text: String| async move { sender.send(text.into()).unwrap_or(0).to_string() };
    let routes = Router::new()
        .route("/{name}", post(answer))
        .route("/listen", post(listen))
        .route("/tell", post(tell));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("listening on {}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, routes.with_state(Arc::new(answers))).await?)
}
