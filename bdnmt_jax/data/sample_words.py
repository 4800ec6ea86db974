"""The vocabulary of the synthetic sample. Each list runs from frequent words to rare ones."""

# English, French, gender. A slash introduces an irregular plural.
NOUNS = {
    "person": """man/men homme m, woman/women femme f, child/children enfant m, girl fille f,
        boy garçon m, friend ami m, teacher professeur m, neighbour voisin m, doctor médecin m,
        student étudiant m, sister sœur f, brother frère m, farmer fermier m, singer chanteuse f,
        artist artiste m, baker boulanger m, actress/actresses actrice f, worker ouvrier m,
        nurse infirmière f, sailor marin m, queen reine f, uncle oncle m""",
    "animal": """dog chien m, cat chat m, bird oiseau/oiseaux m, horse cheval/chevaux m,
        cow vache f, rabbit lapin m, goat chèvre f, duck canard m, elephant éléphant m,
        mouse/mice souris/souris f, donkey âne m, turtle tortue f""",
    "thing": """car voiture f, book livre m, table table f, bag sac m, bicycle vélo m,
        chair chaise f, boat bateau/bateaux m, lamp lampe f, ball ballon m, bottle bouteille f,
        watch/watches montre f, computer ordinateur m, plate assiette f, key clé f,
        umbrella parapluie m, ladder échelle f, basket panier m, mirror miroir m""",
    "opening": "door porte f, window fenêtre f, box/boxes boîte f, suitcase valise f",
    "clothing": """hat chapeau/chapeaux m, shirt chemise f, coat manteau/manteaux m,
        jacket veste f, scarf/scarves écharpe f, helmet casque m""",
    "food": """apple pomme f, cake gâteau/gâteaux m, egg œuf m, orange orange f,
        tomato/tomatoes tomate f, carrot carotte f, pear poire f, onion oignon m, lemon citron m""",
    "place": """house maison f, garden jardin m, park parc m, school école f, village village m,
        kitchen cuisine f, shop magasin m, forest forêt f, hotel hôtel m, station gare f,
        farm ferme f, church/churches église f, museum musée m, castle château/châteaux m,
        factory/factories usine f, hospital hôpital/hôpitaux m""",
}

# English, then the French masculine, feminine and masculine plural where they are irregular.
SIZES = "small petit, big grand, old vieux/vieille/vieux, beautiful beau/belle/beaux"
COLOURS = """red rouge/rouge, black noir, white blanc/blanche, blue bleu, green vert,
    yellow jaune/jaune, grey gris/grise/gris"""
MOODS = """young jeune/jeune, happy heureux/heureuse/heureux, tired fatigué, sad triste/triste,
    calm calme/calme, sick malade/malade, curious curieux/curieuse/curieux, shy timide/timide"""
STATES = "clean propre/propre, dirty sale/sale, heavy lourd, expensive cher/chère"
ADJECTIVES = {
    "person": f"{SIZES}, {MOODS}",
    "animal": f"{SIZES}, black noir, white blanc/blanche, {MOODS}",
    "thing": f"{SIZES}, {COLOURS}, {STATES}",
    "opening": f"{SIZES}, {COLOURS}, {STATES}",
    "clothing": f"{COLOURS}, {SIZES}, {STATES}",
    "food": "small petit, fresh frais/fraîche/frais, hot chaud, cold froid, sweet sucré",
    "place": f"{SIZES}, quiet tranquille/tranquille, empty vide/vide, famous célèbre/célèbre",
}
BEFORE_NOUN = ("small", "big", "old", "beautiful", "young")
BEFORE_VOWEL = {"vieux": "vieil", "beau": "bel", "ce": "cet", "ma": "mon"}

# English and French, each with the other person if it is irregular, then the kinds of object.
VERBS = {
    "person": """see voit/voient person/animal/thing/place, eat mange food,
        wear porte clothing, like aime animal/food/thing/place, work travaille,
        buy achète food/thing/clothing, watch/watches regarde person/animal, sing chante,
        find trouve thing/animal/clothing, open ouvre opening, sleep dort/dorment,
        sell vend/vendent food/thing/clothing, help aide person, dance danse, close ferme opening,
        carry/carries porte thing/food, wash/washes lave thing/clothing/animal, cook cuisine food,
        visit visite place, draw dessine animal/place/thing, wait attend/attendent,
        repair répare thing/opening, invite invite person, hide cache thing/food""",
    "animal": """play joue, eat mange food, sleep dort/dorment, follow suit/suivent person/animal,
        run court/courent, watch/watches regarde person/animal, jump saute, walk marche""",
}
TALK = ("talk", "parle")
GIVE = ("give", "donne")
ADVERBS = "often souvent, always toujours, sometimes parfois, rarely rarement"
PREPOSITIONS = "in dans, near près_de, behind derrière, in_front_of devant, far_from loin_de"
TIMES = "today aujourd'hui, at_night la_nuit, every_day chaque_jour, in_winter en_hiver"
# English singular and plural, then the French masculine, feminine and plural.
DETERMINERS = "the the le la les, a some un une des, this these ce cette ces, my my mon ma mes"

NAME_SYLLABLES = """Bel Mor Ar Cal Dun Or Val Tor El Sar Lin Bra Kel Nor Il Ros,
    a i o e ani eri ola u, mont dor vik ra lin sk ton na berg ria"""

# Senses that a real dictionary would list, but that the sentences never use.
OTHER_SENSES = """park garer, book réserver, like comme, play pièce, ball bal, table tableau,
    station poste, work œuvre, close proche, duck esquiver, cold rhume, draw tirage, plate plaque,
    chair président, key touche, hide peau, run course, box boxer, sweet bonbon, cook cuisinier"""
# The only function words that the dictionary has.
FUNCTION_WORDS = "the le, the les, and et, with avec, this cette, these ces, not pas, are sont"
