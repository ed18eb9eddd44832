//! Tests search in one workspace that mixes many languages.

use super::{document, found, library, search};

/// Each row has a language, a text in it, and questions that use other forms or spellings of its words.
const TEXTS: [(&str, &str, &[&str]); 20] = [
    (
        "en",
        "Our ﬁnance team approves the invoices in the café.",
        &["finance", "approving", "cafe", "CAFÉ"],
    ),
    (
        "de",
        "Die Rechnungen für unsere Häuser werden am Ende des Monats in der Straße bezahlt.",
        &["Rechnung", "Haus", "Haeuser", "STRASSE"],
    ),
    (
        "fr",
        "Les commandes sont expédiées chaque semaine depuis l'entrepôt de notre société.",
        &["commande", "expédier", "expediee", "entrepot"],
    ),
    (
        "es",
        "Las devoluciones de los pedidos se aceptan durante treinta días después de la entrega.",
        &["devolución", "devolucion", "aceptar"],
    ),
    (
        "it",
        "Le spedizioni partono ogni giorno dal magazzino e arrivano entro una settimana.",
        &["spedizione", "magazzini"],
    ),
    (
        "pt",
        "As encomendas não são enviadas aos domingos, e os reembolsos demoram uma semana.",
        &["encomenda", "enviar"],
    ),
    (
        "nl",
        "De bestellingen worden elke werkdag verzonden vanuit het magazijn van onze winkel.",
        &["bestelling", "winkels"],
    ),
    (
        "sv",
        "Beställningarna skickas varje vardag från vårt lager och kommer fram inom en vecka.",
        &["beställning", "veckor"],
    ),
    (
        "pl",
        "Zamówienia są wysyłane codziennie z naszego magazynu i docierają w ciągu tygodnia.",
        &["zamówienie", "zamowieniami"],
    ),
    (
        "tr",
        "Siparişleriniz İstanbul'daki depomuzdan her gün gönderilir ve kitaplar ücretsiz taşınır.",
        &["sipariş", "ISTANBUL", "kitap", "KİTAPLARI"],
    ),
    (
        "vi",
        "Chúng tôi hoàn tiền cho khách hàng trong vòng bảy ngày làm việc.",
        &["hoàn tiền", "hoan tien"],
    ),
    (
        "ru",
        "Возвраты товаров принимаются в течение тридцати дней, а ёлки не принимаются.",
        &["возврат", "товару", "елка"],
    ),
    (
        "uk",
        "Замовлення надсилаються щодня з нашого складу, і їх можна повернути протягом тижня.",
        &["замовленням", "склади"],
    ),
    (
        "el",
        "Οι παραγγελίες αποστέλλονται καθημερινά από την αποθήκη μας.",
        &["αποθήκες", "ΑΠΟΘΗΚΗ"],
    ),
    (
        "ar",
        "تُرسَل الطلبات من المستودع كل يوم إلى العملاء.",
        &["طلبات", "مستودع", "ترسل"],
    ),
    ("hi", "सभी किताबें हर दिन गोदाम से भेजी जाती हैं।", &["किताब", "किताबों"]),
    (
        "zh",
        "我们在三十天内接受退\n货，绿茶除外。",
        &["退货政策是什么", "茶", "\"退货\""],
    ),
    (
        "ja",
        "ご注文のコーヒーは毎日倉庫から発送されます。",
        &["コーヒーの発送について", "ｺｰﾋｰ"],
    ),
    (
        "ko",
        "주문하신 상품은 매일 창고에서 배송됩니다.",
        &["배송은 언제", "창고"],
    ),
    ("th", "สินค้าที่สั่งซื้อจะถูกจัดส่งจากคลังสินค้าทุกวัน", &["การจัดส่งสินค้า", "คลัง"]),
];

#[tokio::test]
async fn each_language_finds_its_own_text_first() {
    let (_app, _node, client) = library(TEXTS.map(|(language, text, _)| document(language, text))).await;
    let mut misses = Vec::new();
    for (language, _, questions) in TEXTS {
        for question in questions {
            let results = found(&client, question).await;
            if results.first().is_none_or(|first| first != language) {
                misses.push((language, question, results));
            }
        }
    }
    assert_eq!(misses, []);
}

#[tokio::test]
async fn a_document_may_change_its_language() {
    let sections = TEXTS[..3]
        .iter()
        .map(|(language, text, _)| format!("# {language}\n\n{}\n\n", [*text; 5].join(" ")));
    let (_app, _node, client) = library([document("terms", String::from_iter(sections))]).await;
    for (question, section) in [
        ("approving", "terms#en"),
        ("Haus", "terms#de"),
        ("expédier", "terms#fr"),
    ] {
        assert_eq!(found(&client, question).await, [section]);
    }
}

#[tokio::test]
async fn a_stop_word_of_one_language_is_a_subject_in_another() {
    let (_app, _node, client) = library([
        document(
            "german",
            "Die Lieferung war am Montag bei uns im Lager, und die Rechnung war auch schon bezahlt worden.",
        ),
        document(
            "english",
            "The price war ended in the spring, when both of the shops agreed to stop their discounts.",
        ),
        document("short", "Dog food"),
    ])
    .await;
    assert_eq!(found(&client, "war history").await, ["english"]);
    assert_holds!(search(&client, "dog leash").await, {"results": [{"text": "Dog food"}]});
}
